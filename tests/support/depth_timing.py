"""Times `small`'s depth stage beside Depth Anything V2 Small, which has random weights.

Run: PYTHONPATH=tests python -m support.depth_timing DIRECTORY
"""

import sys
import time
from pathlib import Path

import numpy as np
import transformers as hf

from autofly import images, loading
from autofly.checkpoint import DEPTH_ANYTHING_SIDES, Checkpoint
from autofly.engines import Runtime
from autofly.speed import timing
from support import backbones

ROUND_COUNT = 5


def start_stages(directory):
    """Return the depth stage of each generator, on each CPU engine."""
    checkpoints = {"head": Checkpoint.open("small")}
    if not (directory / "weights").exists():
        for part in backbones.depth_anything(hf.DepthAnythingConfig()):
            part.save_pretrained(directory / "weights")
    for side in (140, DEPTH_ANYTHING_SIDES["cpu"]):
        if not (path := directory / f"checkpoint-{side}").exists():
            backbones.small_with(directory / "weights", path, side)
        checkpoints[f"Depth Anything at {side}"] = Checkpoint.open(path)
    return {
        (name, engine): loading.started(checkpoint, ["depth"], Runtime(engine=engine))["depth"]
        for name, checkpoint in checkpoints.items()
        for engine in ("onnx", "onnx-int8")
    }


def main():
    stages = start_stages(Path(sys.argv[1]).resolve())
    frames = [images.fit(rgb, Checkpoint.open("small").config.camera) for rgb in timing.frames()]
    durations = {key: [] for key in stages}
    for _ in range(ROUND_COUNT):
        for key, stage in stages.items():
            for frame in frames:
                start_time = time.perf_counter()
                stage({"image": frame})
                durations[key].append(time.perf_counter() - start_time)
    for (name, engine), seconds in durations.items():
        print(f"{name}, {engine}: {1000 * np.median(seconds):.1f} ms")


if __name__ == "__main__":
    main()
