"""From SigLIP's features and a name to each cell's chance of showing it.

What a thing is comes from SigLIP's similarities alone, so that a name that training never used is judged like any
other. Only colour, distance and the outline of things are read from the features themselves.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from autofly.model.config import ModelConfig
from autofly.model.seeking import DOUBT

RIVALS = (
    "car", "truck", "bus", "tractor", "motorcycle", "bicycle", "boat", "cart", "chair", "table", "sofa", "bed", "bench",
    "cabinet", "lamp", "horse", "dog", "cat", "cow", "elephant", "duck", "person", "barrel", "cone", "tent", "umbrella",
    "ball", "bag", "bucket", "toy", "machine", "statue", "sign", "flower", "plant", "door", "wheel", "hat", "food",
    "tool", "sky", "cloud", "grass", "ground", "sand", "road", "floor", "wall", "tree", "forest", "bush", "rock",
    "building", "pillar", "pole", "box", "fence", "shadow", "hill", "blurry background",
)  # fmt: skip
"""A name's similarity counts only as far as it beats theirs."""
SCALE = 50.0
SYNONYM = 0.9
"""The similarity above which a rival is the name itself."""
RECALL = 40.0
"""How fast a taught name's pull fades as a text differs from it."""
NO_OPINION = 0.6


class Looks(NamedTuple):
    """What holds whatever is named, each [batch, channels, rows, columns]."""

    presence: Tensor
    """The logit of a thing, as against scenery."""
    colour: Tensor
    distance: Tensor
    """The logarithm of tens of metres."""


def _convolutions(inputs: int, width: int, outputs: int) -> nn.Sequential:
    first = nn.Conv2d(inputs, width, 3, padding=1, padding_mode="replicate")
    return nn.Sequential(
        first, nn.GELU(), nn.Conv2d(width, width, 3, padding=1), nn.GELU(), nn.Conv2d(width, outputs, 1)
    )


class Grounder(nn.Module):
    rivals: Tensor
    taught: Tensor

    def __init__(self, config: ModelConfig) -> None:
        super().__init__()
        assert config.grounding
        width, self.channels = config.grounding.width, [1, len(config.colours), 1]
        self.gain = math.sqrt(width)
        self.narrow = nn.Sequential(nn.Dropout(0.2), nn.Linear(2 * width, 48))
        self.describe = _convolutions(48, 48, sum(self.channels))
        self.judge = _convolutions(6, 16, 1)
        self.register_buffer("rivals", torch.zeros(len(RIVALS), width))
        # The names that it was shown examples of, and for each a linear probe. The first row stays empty.
        self.register_buffer("taught", torch.zeros(1 + config.grounding.taught, width))
        self.probes = nn.Parameter(torch.zeros(len(self.taught), 2 * width + 1))

    def looks(self, features: Tensor) -> Looks:
        narrow = self.narrow(features.flatten(3) * self.gain).permute(0, 3, 1, 2)
        return Looks(*self.describe(narrow).float().split(self.channels, 1))

    def nouns(self, features: Tensor, presence: Tensor, nouns: Tensor) -> Tensor:
        """The logit of each of several nouns, [batch, nouns, rows, columns]. `presence` is a probability."""
        with torch.autocast(features.device.type, enabled=False):  # similarities differ in their third digit
            windows = SCALE * features[:, :, :, 1].flatten(1, 2).mT
            own, rivals = nouns @ windows, self.rivals @ windows
            top, others = rivals.amax(1, keepdim=True), torch.sigmoid((SYNONYM - nouns @ self.rivals.T) * 60)
            odds = (rivals - top).exp()
            lead, margin = own - rivals.mean(1, keepdim=True), own - top - (others @ odds + 1e-6).log()
            cues = [lead, margin, lead - lead.mean(2, keepdim=True), lead - lead.amax(2, keepdim=True)]
            cues += [margin - margin.amax(2, keepdim=True), 4 * presence.flatten(2)]
            planes = (
                torch.stack([cue.expand_as(own) for cue in cues], 2).flatten(0, 1).unflatten(2, features.shape[1:3])
            )
        logits: Tensor = self.judge(planes / 2).float()
        return 3 * logits.reshape(-1, nouns.shape[1], *features.shape[1:3]) - 4

    def recalled(self, features: Tensor, texts: Tensor) -> Tensor:
        """What taught names add to the logits of the noun and the colour: nothing, for a text unlike them all."""
        with torch.autocast(features.device.type, enabled=False):
            pull = (RECALL * (texts @ self.taught.T - 1)).exp()
            probes = pull / pull.sum(2, keepdim=True).clamp(min=1) @ self.probes
            return (
                torch.einsum("brcw,btw->btrc", functional.pad(features.flatten(3), (0, 1), value=0.1), probes)
                * self.gain
            )

    def forward(self, features: Tensor, texts: Tensor, wanted: Tensor) -> Tensor:
        """[batch, 2, rows, columns]: the chance, and the distance. The arguments are `Seeker`'s."""
        looks, recalled, wanted = self.looks(features), self.recalled(features, texts), wanted[..., None, None]
        colours, anything = wanted[:, :-1], wanted[:, -1:]
        noun = torch.lerp(self.nouns(features, looks.presence.sigmoid(), texts[:, :1]), looks.presence, anything)
        agrees = ((looks.colour + colours * recalled[:, 1:]).softmax(1) * colours).sum(1, keepdim=True)
        # Colours were learned on things. Where it makes out none, it has no opinion.
        opinion = (3 * functional.max_pool2d(looks.presence, 3, 1, 1).sigmoid()).clamp(max=1)
        agrees = opinion * agrees + (1 - opinion) * NO_OPINION
        chance = (noun + recalled[:, :1]).sigmoid() * (1 - colours.sum(1, keepdim=True) * (1 - DOUBT) * (1 - agrees))
        return torch.cat([chance, looks.distance], 1)
