"""Stage 2: the projector and the LLM learn to imitate. Pretrained towers learn too; other encoders are frozen."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from autofly.arrays import Arrays
from autofly.control import STATUSES
from autofly.model import prompt
from autofly.model.action_tokens import BINS, ActionTokenizer
from autofly.model.config import ModelConfig
from autofly.model.network import Network
from autofly.training import augment, store
from autofly.training.loop import Batch, Losses
from autofly.training.sentences import Sentences
from autofly.training.store import UNNAMED, Store
from autofly.world import expert

SMOOTHING = {"bearing": 5.0, "distance": 5.0, "forward": 14.0, "yaw_rate": 9.0, "climb": 8.0}
"""Of each label, in bins: a near miss is nearly right."""
WEIGHTS = {"status": 2.0, "bearing": 0.3, "distance": 0.3, "forward": 0.5, "yaw_rate": 1.0, "climb": 0.5}
IN_VIEW = [STATUSES.index("target_seen"), STATUSES.index("arrived")]


def _mean_where(values: Tensor, known: Tensor) -> Tensor:
    """Over the frames that have the label."""
    return (values.reshape(len(values), -1).mean(1) * known).sum() / known.sum().clamp(min=1)


class Learner(nn.Module):
    """The network's trainable half, with three heads that only training uses.

    With the action loss alone, a model this small learns to avoid obstacles and never learns to read.
    """

    def __init__(self, network: Network, auxiliary: bool) -> None:
        super().__init__()
        self.config, self.projector, self.decoder = network.config, network.projector, network.decoder
        self.vision = network.vision if self.config.pretrained else nn.Identity()
        self.slots, self.auxiliary = ActionTokenizer(self.config).slots, auxiliary
        width = self.config.llm.width
        outputs = {
            "grounding": 3,  # whether a column holds the named colour, the named category, and the target
            "naming": len(self.config.colours) + len(self.config.categories) + 3,
            "clearance": len(expert.LEVELS) * len(expert.HEADINGS),
        }
        self.heads = nn.ModuleDict({name: nn.Linear(width, count) for name, count in outputs.items()})

    def forward(self, batch: Batch) -> Losses:
        vision = self.vision(batch["image" if self.config.pretrained else "vision"])
        tokens, bins = self.projector(batch["depth"].float(), vision.float()), batch["bins"]
        chosen = None if self.config.switches.one_pass else bins[:, :-1]
        picture, slots = self.decoder.read(batch["words"], tokens, batch["state"], chosen)
        with torch.autocast(slots.device.type, enabled=False):
            losses = self._action_losses(self.decoder.logits(slots), batch)
            return losses | (self._auxiliary_losses(picture.float(), slots.float(), batch) if self.auxiliary else {})

    def _action_losses(self, logits: Tensor, batch: Batch) -> Losses:
        losses, bins = {}, batch["bins"]
        for slot, name in enumerate(self.slots):
            if name == "status":
                loss = functional.cross_entropy(logits[:, slot, : len(STATUSES)], bins[:, slot])
            else:
                # Scaled alike, not each to a sum of 1: that would make the bins at the two ends win too often.
                away = torch.arange(BINS, device=bins.device) - bins[:, slot, None]
                near = torch.exp(-0.5 * (away / SMOOTHING[name]) ** 2)
                each = -(near * logits[:, slot].log_softmax(1)).sum(1) / (SMOOTHING[name] * 2.5)
                loss = _mean_where(each, batch["in_view"]) if name in ("bearing", "distance") else each.mean()
            losses[name] = WEIGHTS[name] * loss
        return losses

    def _auxiliary_losses(self, picture: Tensor, slots: Tensor, batch: Batch) -> Losses:
        named, shown, labelled = batch["named"], batch["shown"], batch["labelled"]
        has_names = (named != UNNAMED).any(1)
        columns = picture.unflatten(1, (-1, self.config.bands, self.config.columns))[:, -1].mean(1)
        matches = (shown != UNNAMED) & ((shown == named[:, None]) | (named[:, None] == UNNAMED))
        truth = torch.cat([matches, batch["target"][..., None]], dim=2)
        grounded = functional.binary_cross_entropy_with_logits(
            self.heads["grounding"](columns), truth.float(), reduction="none"
        )
        grounded = grounded * torch.where((shown[..., :1] != UNNAMED) | truth, 1.0, 0.1)
        reader = columns.mean(1) if self.config.switches.instruction_first else slots[:, 0]
        colour, category = (
            functional.cross_entropy(guess, named[:, i] % guess.shape[1], reduction="none")
            for i, guess in enumerate(self.heads["naming"](reader).tensor_split([len(self.config.colours) + 1], dim=1))
        )
        free = batch["free"].float().flatten(1) / expert.HORIZON
        clear = functional.binary_cross_entropy_with_logits(
            self.heads["clearance"](slots[:, -2]), free, reduction="none"
        )
        return {
            "grounding": 2.7 * _mean_where(grounded[..., :2], has_names)
            + 1.3 * _mean_where(grounded[..., 2], labelled),
            "naming": 0.5 * _mean_where(colour + category, has_names),
            "clearance": 4 * _mean_where(clear, labelled),
        }


def draw_batch(
    stores: Sequence[tuple[Store, float]],
    sentences: Sentences | None,
    config: ModelConfig,
    size: int,
    rng: np.random.Generator,
) -> Arrays:
    batch = store.mix(stores, rng, size)
    batch["in_view"] = np.isin(batch["status"], IN_VIEW) & (batch["distance"] > 0)
    simulated = (batch["named"] != UNNAMED).any(1)
    augment.mirror(batch, batch["symmetric"] & (rng.random(size) < 0.5))
    if config.grounding:
        augment.garble_depth(batch, rng)
        batch["named"][:] = UNNAMED  # its tokens hold no names to learn from
        batch["words"][:, -2:] = prompt.START
    elif not config.pretrained:
        augment.rename(batch, rng, config, simulated)
    augment.loosen(batch, rng, batch["in_view"])
    augment.distort_depth(batch, rng)
    words = batch["words"]
    if sentences:
        words[simulated] = sentences.draw(rng, batch["named"][simulated])
    batch["words"] = words[:, (words != prompt.PAD).any(0)].astype(np.int64)
    actions = ActionTokenizer(config)
    bins = [actions.scales[name].encode(batch[name]) if name != "status" else batch[name] for name in actions.slots]
    return batch | {"bins": np.stack(bins, 1)}
