"""Where pretrained parts come from: a short name with a pinned revision, a folder, or a Hugging Face id."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from safetensors import SafetensorError
from tokenizers import Tokenizer
from transformers import (
    AutoConfig,
    AutoModelForDepthEstimation,
    AutoTokenizer,
    ImageProcessingMixin,
    PreTrainedModel,
)
from transformers.utils import logging
from transformers.utils.hub import cached_file

from autofly.errors import CheckpointError, InputError, describe
from autofly.images import Camera
from autofly.model import backbones
from autofly.model.config import Input, get_patch_grid

NAMED = {
    "depth-anything-v2-small": "depth-anything/Depth-Anything-V2-Small-hf@5426e4f0f36572d16453bbda7a8389317b1bef99",
    "siglip-base": "google/siglip-base-patch16-224@7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed",
    "siglip-so400m": "google/siglip-so400m-patch14-224@d04cf29fca7b6374f74d8bea1969314492266b5e",
    "siglip2-base": "google/siglip2-base-patch16-224@75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2",
    "dinov2-small": "facebook/dinov2-small@ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "dinov2-large-registers": "facebook/dinov2-with-registers-large@e4c89a4e05589de9b3e188688a303d0f3c04d0f3",
    "clip-base": "openai/clip-vit-base-patch16@57c216476eefef5ab752ec549e440a49ae4ae5f3",
    "smollm2-135m": "HuggingFaceTB/SmolLM2-135M@93efa2f097d58c2a74874c7e644dbc9b0cee75a2",
    "llama-2-7b": "meta-llama/Llama-2-7b-hf@01c7f73d771dfac7d292323805ebc428287df4f9",
}


@dataclass(frozen=True)
class Source:
    name: str
    revision: str | None

    @classmethod
    def of(cls, text: str) -> "Source":
        """One of `NAMED`, a folder, or a Hugging Face id that may end in `@revision`."""
        if text not in NAMED and Path(text).exists():
            return cls(text, None)
        name, _, revision = NAMED.get(text, text).partition("@")
        return cls(name, revision or None)

    @property
    def pinned(self) -> str:
        """Text for `of` that means the same from any folder, and in any release."""
        if self.revision:
            return f"{self.name}@{self.revision}"
        return str(Path(self.name).resolve()) if Path(self.name).exists() else self.name

    @contextmanager
    def blamed(self) -> Iterator[None]:
        try:
            yield
        except (OSError, ValueError, LookupError, RuntimeError, SafetensorError) as error:
            raise CheckpointError(f"{self.name} could not be loaded: {describe(error):.300}") from None

    def config(self) -> Any:
        logging.set_verbosity_error()  # it finds fault with the publishers' own files
        with self.blamed():
            return AutoConfig.from_pretrained(self.name, revision=self.revision, trust_remote_code=False)

    def file(self, name: str) -> Path:
        with self.blamed():
            return Path(cached_file(self.name, name, revision=self.revision) or name)

    def model(self, kind: Any, config: Any) -> PreTrainedModel:
        return backbones.load(kind, self.name, revision=self.revision, config=config)

    def input(self, size: tuple[int, int] | None = None) -> Input:
        """As its own processor states it."""
        with self.blamed():
            stated = ImageProcessingMixin.get_image_processor_dict(self.name, revision=self.revision)[0]
            if size is None:
                sides = stated["crop_size" if stated.get("do_center_crop") else "size"]
                size = (sides, sides) if isinstance(sides, int) else (sides["height"], sides["width"])
            return Input(height=size[0], width=size[1], mean=stated["image_mean"], std=stated["image_std"])

    def tokenizer(self, config: Any) -> tuple[Tokenizer, int]:
        """And the size of its vocabulary, without what was added at the end."""
        with self.blamed():
            loaded = AutoTokenizer.from_pretrained(
                self.name, revision=self.revision, config=config, trust_remote_code=False
            )
        words = Tokenizer.from_str(loaded.backend_tokenizer.to_str())
        words.no_padding()
        words.no_truncation()
        return words, loaded.vocab_size


def depth_anything(source: Source, camera: Camera, side: int) -> tuple[Input, PreTrainedModel]:
    config = source.config()
    if getattr(config, "depth_estimation_type", None) != "relative":
        raise InputError(f"{source.name} is not a Depth Anything model of relative depth")
    rows, columns = get_patch_grid(camera, side, config.patch_size)
    size = rows * config.patch_size, columns * config.patch_size
    return source.input(size), source.model(AutoModelForDepthEstimation, config)
