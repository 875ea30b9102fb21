"""Everything about a model but its weights."""

import math
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from autofly.control import CONTROL_PERIOD, MAX_CLIMB, MAX_FORWARD, MAX_YAW_RATE
from autofly.errors import refuse_unknown
from autofly.images import Camera

CELL = 16
"""Pixels on the side of a vision cell. Each column of cells becomes one vision token and one depth token."""
DEPTH_STRIDE = 4
"""Pixels on the side of a depth pixel."""
DINO_PATCH_SIZE = 14


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _known(cls, stated: object) -> object:
        """First, since a misspelt key would otherwise be reported as a missing one."""
        refuse_unknown(stated if isinstance(stated, dict) else (), cls.model_fields)
        return stated


class Switches(Frozen):
    """Where we go beyond the paper. With all off, the model has the paper's form."""

    status: bool = True
    """Also say whether the target is in view, and where, or reached. Off, the policy never stops."""
    tracked_guidance: bool = True
    """Read the guidance at every step. Off, turn to it once at the start and then fly without it."""
    instruction_first: bool = True
    """Put the instruction before the picture's tokens, not after."""
    one_pass: bool = True
    """Give all output tokens in one pass of the LLM, not one after another."""
    search: bool = True
    """Weigh sightings by how well they agree, and search where guidance has no distance, or is missing."""


DepthFusion = Literal["siamese", "separate", "direct", "encoder", "none"]
"""How depth reaches the LLM. The first is the paper's, and the others are its ablations."""


class ActionRanges(Frozen):
    forward: tuple[float, float] = (0.0, MAX_FORWARD)
    yaw_rate: tuple[float, float] = (-MAX_YAW_RATE, MAX_YAW_RATE)
    climb: tuple[float, float] = (-MAX_CLIMB, MAX_CLIMB)


class LLMSize(Frozen):
    width: PositiveInt = 96
    layers: PositiveInt = 3
    heads: PositiveInt = 4
    feed_forward: PositiveInt = 192
    key_heads: PositiveInt = 4
    head_width: PositiveInt = 24

    def past(self, words: int) -> tuple[int, ...]:
        """The shape of some words' keys and values."""
        return self.layers, 2, self.key_heads, words, self.head_width


class Input(Frozen):
    """The picture that a pretrained backbone takes."""

    height: PositiveInt
    width: PositiveInt
    mean: tuple[float, float, float]
    std: tuple[PositiveFloat, PositiveFloat, PositiveFloat]


class Pretrained(Frozen):
    """The vision encoder and the LLM come from transformers, and so may the depth generator."""

    depth: Input | None
    towers: tuple[Input, ...]
    vision_width: PositiveInt
    bands: PositiveInt
    """Patches are pooled to this many rows of tokens."""


class Grounding(Frozen):
    """Frozen SigLIP finds what the instruction names. It and Depth Anything are not in the checkpoint."""

    siglip: str = "siglip-base"
    depth: str | None = None
    """Each a short name, a directory or a Hugging Face id. `depth` names Depth Anything, in place of a depth head."""
    depth_side: int = Field(default=140, ge=28)
    """The shorter side of Depth Anything's picture."""
    width: PositiveInt = 768
    """SigLIP's."""
    taught: NonNegativeInt = 0
    """How many names it has been shown examples of."""


def get_patch_grid(camera: Camera, shorter_side: int, patch_size: int) -> tuple[int, int]:
    """Return the rows and columns of patches when `camera`'s image is resized to `shorter_side` pixels."""
    zoom = shorter_side / min(camera.height, camera.width)
    return round(camera.height * zoom / patch_size), round(camera.width * zoom / patch_size)


class DepthHeadConfig(Frozen):
    """A trained head on frozen DINOv2. The checkpoint holds the head, and only names the backbone."""

    backbone: str = "dinov2-small"
    """A short name, a directory or a Hugging Face id."""
    backbone_width: PositiveInt = 384
    input_side: int = Field(default=140, ge=28)
    """The shorter side of the backbone's input, in pixels."""
    block_numbers: tuple[PositiveInt, ...] = Field(default=(3, 6, 9), min_length=1)
    """The backbone's blocks whose tokens the head reads, counting from 1. Later blocks are not run."""
    width: int = Field(default=128, ge=4, multiple_of=4)
    layer_count: NonNegativeInt = 3
    tuning_images: tuple[str, ...] = ()
    """The digests of the real images that it was fine-tuned on, which therefore cannot validate it."""

    @property
    def feature_width(self) -> int:
        return self.backbone_width * len(set(self.block_numbers))

    def get_patch_grid(self, camera: Camera) -> tuple[int, int]:
        """Return the rows and columns of the backbone's patches."""
        return get_patch_grid(camera, self.input_side, DINO_PATCH_SIZE)


class DepthValidation(Frozen):
    """A measurement of the depth generator on real images, as `autofly depth eval` records it."""

    correlation: float = Field(ge=-1, le=1)
    frame_count: PositiveInt
    data: str
    """The name of the directory or recording."""


def _is_none(value: object) -> bool:
    """An absent part is left out of the serialized config, so that it does not change a checkpoint's hash."""
    return value is None


class ModelConfig(Frozen):
    colours: tuple[str, ...]
    categories: tuple[str, ...]
    """What the vision encoder tells apart."""
    vocabulary: PositiveInt
    """The number of token ids. The last 256 are the actions."""
    depth_domain: Literal["embedded simulator", "real"] = "embedded simulator"
    """`real` for a published Depth Anything model inside the checkpoint."""
    camera: Camera = Camera(256, 144, math.pi / 2)
    period: PositiveFloat = CONTROL_PERIOD
    """Seconds between two frames in training; assumed in flight where there is no odometry."""
    actions: ActionRanges = ActionRanges()
    switches: Switches = Switches()
    depth_fusion: DepthFusion = "siamese"
    llm: LLMSize = LLMSize()
    pretrained: Pretrained | None = None
    grounding: Grounding | None = Field(default=None, exclude_if=_is_none)
    depth_head: DepthHeadConfig | None = Field(default=None, exclude_if=_is_none)
    depth_validation: DepthValidation | None = Field(default=None, exclude_if=_is_none)
    stop_within: PositiveFloat | None = None
    """Metres. Facing a target that it surely sees this near, the drone has arrived, whatever the status token says."""
    median_turn: bool = False
    """With the target in view, fly the median yaw rate: the sharp peak for straight on can outvote a broad turn.

    Among obstacles the median of two ways round leads between them, so the likeliest bin is flown otherwise.
    """
    mean_speed: bool = Field(default=False, exclude_if=lambda value: not value)
    """Fly no faster than the mean over the speed's bins: the peak at full speed can outvote a likelier slowdown."""
    trained: bool = True
    """False before a run's first round, when its actions are noise."""
    keeps_instruction: bool = False
    """Whether the decoder takes the instruction's keys and values, so that they are computed once."""

    @property
    def large(self) -> bool:
        """Whether a frame passes through a pretrained backbone."""
        return bool(self.pretrained or self.grounding)

    @property
    def bands(self) -> int:
        return self.pretrained.bands if self.pretrained else 1

    @property
    def columns(self) -> int:
        return self.camera.width // CELL

    @property
    def tokens(self) -> int:
        """Of the picture."""
        return self.bands * self.columns * (1 if self.depth_fusion == "none" else 2)

    @property
    def rows(self) -> int:
        return self.camera.height // CELL

    @property
    def seen_width(self) -> int:
        """The length of a token from the vision stage; for `grounding`, see `seeking.tokens`."""
        return self.rows + 3 if self.grounding else self.vision_width

    @property
    def vision_width(self) -> int:
        """The length of a token for the Siamese MLP; see `VisionEncoder.forward`."""
        if self.pretrained:
            return self.pretrained.vision_width
        return len(self.colours) + len(self.categories) + 2 + 2 * self.rows
