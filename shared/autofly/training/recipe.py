"""All that decides a training run. The named recipes are the files in `recipes/`."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from autofly import settings
from autofly.errors import InputError, refuse_unknown
from autofly.model.config import CELL, DEPTH_STRIDE, DepthFusion, DepthHeadConfig, Frozen, Grounding, Switches

NAMED = Path(__file__).parent / "recipes"
Share = Annotated[float, Field(ge=0, le=1)]


class Phase(Frozen):
    depth_steps: PositiveInt
    vision_steps: PositiveInt
    rate: PositiveFloat
    varied: bool = True
    """Whether scenes and cameras are randomised, or are the seen scenes through the checkpoint's own camera."""


class Round(Frozen):
    """Fly some episodes in the embedded world, then train on all that were flown so far, and on the data sets."""

    episodes: NonNegativeInt
    student_share: Share = 0.0
    """The chance that the student, not the expert, flies each stretch. Above zero, this is DAgger."""
    stride: PositiveInt = 1
    """Keep one frame in so many. Neighbours teach nearly the same, and where no student flies the rest cost little."""
    looking: NonNegativeInt = 0
    """With `grounding`: in so many of the episodes SigLIP itself looks. A quick stand-in serves the rest."""
    steps: PositiveInt
    rate: PositiveFloat
    depth_rate: PositiveFloat | None = None


class Source(Frozen):
    path: Path
    share: Annotated[float, Field(gt=0, le=1)]
    """Of each batch. The embedded world fills what the data sets leave."""


class _BaseRecipe(Frozen):
    seed: NonNegativeInt = 0
    budget: PositiveFloat = 1.0
    """Scales the number of steps, episodes and images."""

    def scaled(self, count: int) -> int:
        return max(min(count, 1), round(count * self.budget))


class DepthRecipe(_BaseRecipe):
    """Trains a new depth head on rendered images."""

    init: str
    """The checkpoint whose depth generator is replaced. Its other stages are copied."""
    depth_head: DepthHeadConfig
    assets: Path
    image_count: PositiveInt
    steps: PositiveInt
    batch_size: PositiveInt
    learning_rate: PositiveFloat


class Recipe(_BaseRecipe):
    init: str | None = None
    """A checkpoint to go on from, with its form and all its weights."""
    encoders: str | None = None
    """A checkpoint to take the depth generator and the vision encoder from, in place of `perception`.

    With `grounding`, its depth generator substitutes for the checkpoint's during training. Without `init`, its
    projector and LLM are also the start.
    """
    grounding: Grounding | None = None
    pictures: PositiveInt = 5000
    grounding_steps: PositiveInt = 1500
    """For a new grounder: how many rendered pictures SigLIP looks at, and the steps taken on them."""
    teaching_steps: NonNegativeInt = 600
    """For a grounder's taught names, which are those in the data sets."""
    perception: tuple[Phase, ...] = ()
    llm: str | None = None
    """With one, the network is made of pretrained parts. Each is a short name, a folder or a Hugging Face id."""
    vision: tuple[str, ...] = ()
    """The towers whose patches are fused."""
    depth: str = "depth-anything-v2-small"
    """Unless `encoders` gives the generator."""
    depth_side: Annotated[int, Field(ge=28)] = 196
    """The shorter side of Depth Anything's picture."""
    vlm: str | None = None
    """OpenVLA or Prismatic, whose LLM, projector and towers take the place of the named ones."""
    camera: tuple[PositiveInt, PositiveInt] = (256, 144)
    bands: PositiveInt = 3
    """The rows of tokens. There is a column for each 16 pixels of the camera's width."""
    train_vision: bool = True
    lora: NonNegativeInt = 0
    """Its rank. At 0, all weights of the pretrained parts are trained."""
    checkpointing: bool = False
    """Compute activations again in place of keeping them."""
    shard: bool = False
    switches: Switches = Switches()
    depth_fusion: DepthFusion = "siamese"
    rounds: Annotated[tuple[Round, ...], Field(min_length=1)]
    batch: PositiveInt = 64
    optimiser: Literal["muon", "adamw"] = "muon"
    auxiliary: bool = True
    """The losses beside the actions': grounding, naming and clearance."""
    drills: bool = True
    """Start most flights near the objects, and leave out the target or the guidance of some. Off, all are whole."""
    rebalance: Share = 1.0
    """The paper's alpha: 0 makes the two phases equally common, and 1 leaves them as they are."""
    data: tuple[Source, ...] = ()
    views: PositiveInt = 2
    """How often each frame of a data set is encoded: once as it is, and then with photometric augmentation.

    With `grounding` it is once.
    """
    validation_episodes: NonNegativeInt | None = None
    """After each round. Left out, 40; or none with `grounding`, where they would take longer than the round."""

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not (self.init or self.encoders or self.perception or self.llm):
            raise ValueError("give one of init, encoders, perception and llm")
        if self.init and (self.switches != Switches() or self.depth_fusion != "siamese" or self.grounding or self.vlm):
            raise ValueError("a checkpoint in init keeps its own switches, depth_fusion and parts")
        if self.grounding and (self.switches != Switches() or self.depth_fusion != "siamese"):
            raise ValueError("grounding keeps the switches and depth_fusion of the checkpoint in encoders")
        if self.grounding and self.depth != Recipe.model_fields["depth"].default:
            raise ValueError("with grounding, depth and depth_side are keys of its own")
        if self.grounding and (self.llm or not self.encoders):
            raise ValueError("grounding needs encoders, the checkpoint to start from, and takes no llm")
        if self.perception and self.encoders:
            raise ValueError("perception trains the encoders, so extend nano-whole, or give `encoders: null`")
        if bool(self.llm) != bool(self.vision) or (self.vlm and not self.llm):
            raise ValueError("pretrained parts need both llm and vision")
        if self.llm and (self.perception or self.depth_fusion == "encoder"):
            raise ValueError("perception, and the encoder as the depth projector, are for nano's own networks")
        if self.camera[0] % CELL or self.camera[1] % CELL or self.camera[1] % (DEPTH_STRIDE * self.bands):
            raise ValueError(f"the camera's sides must divide by {CELL}, and its height by {DEPTH_STRIDE} times bands")
        if self.shard and self.optimiser == "muon":
            raise ValueError("muon needs whole matrices; to shard, take adamw")
        if self.world_share < 0:
            raise ValueError("the shares of the data sets add up to more than 1")
        if self.world_share and not self.rounds[0].episodes:
            raise ValueError("the first round flies no episodes, so the shares of the data sets must add up to 1")
        return self

    @property
    def world_share(self) -> float:
        return round(1 - sum(source.share for source in self.data), 6)


def _stated(name: str, beside: Path, chain: tuple[Path, ...] = ()) -> dict[str, Any]:
    names = sorted(path.stem for path in NAMED.glob("*.yaml"))
    file = NAMED / f"{name}.yaml" if name in names else (beside / name).resolve()
    if not file.is_file():
        raise InputError(f"there is no recipe {name!r}: it is not a file, or one of {', '.join(names)}")
    if file in chain:
        raise InputError(f"{file} extends itself")
    stated = settings.read(file)
    refuse_unknown(stated, ["extends", *Recipe.model_fields, *DepthRecipe.model_fields])
    parent = stated.pop("extends", None)
    return _stated(str(parent), file.parent, (*chain, file)) | stated if parent else stated


def load(name: str, without: tuple[str, ...] = (), **changes: Any) -> Recipe | DepthRecipe:
    """A named recipe or a file, with some switches turned off and some keys changed. None changes nothing."""
    stated = _stated(name, Path()) | {key: value for key, value in changes.items() if value is not None}
    if "depth_head" in stated:
        if without or "assets" not in stated:
            raise InputError(f"the recipe {name} trains a depth head, so it needs --assets and takes no --without")
        return settings.check(DepthRecipe, stated, name)
    if isinstance(switches := stated.get("switches", {}), dict):
        stated["switches"] = switches | dict.fromkeys(without, False)
    return settings.check(Recipe, stated, name)
