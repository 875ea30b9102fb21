"""What a checkpoint's network gives in fp32 for a few frames. Every engine is held to that before it flies."""

import io
from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np

from autofly import images, observation
from autofly.arrays import Array, Arrays
from autofly.checkpoint import REFERENCE, Checkpoint
from autofly.control import STATUSES, Guidance
from autofly.errors import EngineMismatchError
from autofly.flow import FLOW
from autofly.model.action_tokens import BINS, ActionTokenizer
from autofly.model.config import DEPTH_STRIDE, ModelConfig
from autofly.model.memory import Situation
from autofly.stages import Decoder, Stage

PROBES = Path(__file__).with_name("probes.jpg")
"""Frames of the embedded world, one above the other."""
PHOTO_PROBES = Path(__file__).with_name("photo_probes.jpg")
"""Rendered frames with photographic textures, which take the place of `PROBES` for pretrained backbones."""
CALIBRATION_FRAMES = Path(__file__).with_name("calibration.jpg")
"""Frames of both kinds, for calibrating int8. None of them is a probe."""
COUNT = 3
FRAME_COUNTS = {PROBES: COUNT, PHOTO_PROBES: COUNT, CALIBRATION_FRAMES: 8}
INSTRUCTION = "fly to the red car"
ACTION_TOLERANCE = 0.05
"""Of an action's range, for its mean over the bins. The likeliest bin jumps where two ways are nearly as good."""
STATUS_TOLERANCE = 0.2
"""For the probability of each status."""
OUTPUT_TOLERANCE = 0.25
"""Of the spread of a stage's output, for the root mean square of its error."""
PULLED_OUTPUT_TOLERANCES = {"depth": 0.06, "vision": 0.1}
"""The same for stages with a pulled backbone. docs/performance.md has the measurements behind them."""


def run_stages(stages: Mapping[str, Stage], config: ModelConfig, given: Arrays) -> Arrays:
    """What some stages give, each fed by those before it, or else from `given`."""
    state = Situation.recall(config, np.zeros(0), Guidance(0.3, 15.0), None).state()
    told, frames = observation.pack(INSTRUCTION, None, None) | {"memory": np.zeros(0)}, []
    for index in range(len(given["image"])):
        arrays = told | {name: values[index] for name, values in given.items()}
        made: Arrays = {}
        for stage in (stages[name] for name in FLOW if name in stages):
            if isinstance(stage, Decoder):
                made["logits"] = stage.logits(INSTRUCTION, (arrays | made)["tokens"], state)
            else:
                made |= stage(arrays | made)
        frames.append(made)
    return {name: np.stack([frame[name] for frame in frames]) for name in frames[0]}


def read_frames(path: Path, config: ModelConfig) -> Array:
    """Return the frames that are stacked in the image `path`, fitted to the camera of `config`."""
    return np.stack([images.fit(rgb, config.camera) for rgb in np.split(images.read(path), FRAME_COUNTS[path])])


def probe(stages: Mapping[str, Stage], config: ModelConfig) -> Arrays:
    fitted = {"image": read_frames(PHOTO_PROBES if config.large else PROBES, config)}
    if "depth" not in stages:  # any depth map will do for the stages behind it
        grey = fitted["image"][:, ::DEPTH_STRIDE, ::DEPTH_STRIDE].mean(3)
        fitted["depth"] = (1 - grey / 255).astype(np.float16)
    return fitted | run_stages(stages, config, fitted)


def write(stages: Mapping[str, Stage], config: ModelConfig, file: Path) -> None:
    np.savez(file, allow_pickle=False, **probe(stages, config))


def read(checkpoint: Checkpoint) -> Arrays | None:
    """Formats 1 and 2 hold none."""
    return dict(np.load(io.BytesIO(checkpoint.read(REFERENCE)))) if REFERENCE in checkpoint.manifest.files else None


def _odds(logits: Array) -> Array:
    odds = np.exp(logits - logits.max(-1, keepdims=True))
    return np.asarray(odds / odds.sum(-1, keepdims=True))


def _errors(name: str, got: Array, wanted: Array, config: ModelConfig) -> Iterator[tuple[str, float, float]]:
    tolerance = PULLED_OUTPUT_TOLERANCES.get(name, OUTPUT_TOLERANCE) if config.grounding else OUTPUT_TOLERANCE
    yield name, np.sqrt(np.mean((got - wanted) ** 2)) / (wanted.std() + 1e-6), tolerance
    if name == "logits":
        moved = (_odds(got) - _odds(wanted))[:, ActionTokenizer(config).slots.index("forward") :] @ np.arange(BINS)
        yield "actions", abs(moved).max() / BINS, ACTION_TOLERANCE
        if config.switches.status:
            chances = [_odds(logits[:, 0, : len(STATUSES)]) for logits in (got, wanted)]
            yield "statuses", float(abs(chances[0] - chances[1]).max()), STATUS_TOLERANCE


def verify(stages: Mapping[str, Stage], config: ModelConfig, expected: Arrays, engine: str) -> None:
    for name, made in run_stages(stages, config, expected).items():
        for what, error, tolerance in _errors(name, made.astype(np.float32), expected[name].astype(np.float32), config):
            if not error <= tolerance:
                raise EngineMismatchError(
                    f"the engine {engine} is refused: its output `{what}` differs from the checkpoint's reference by "
                    f"{error:.1%} (limit {tolerance:.0%})"
                )
