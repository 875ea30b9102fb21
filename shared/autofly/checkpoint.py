"""A checkpoint: one folder that holds all that is needed to reproduce a policy's actions."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from autofly import folders
from autofly.depth_correlation import MIN_CORRELATION
from autofly.errors import CheckpointError, InputError, explain
from autofly.model.config import DepthValidation, Frozen, ModelConfig
from autofly.wire import Card

if TYPE_CHECKING:
    from tokenizers import Tokenizer

FORMAT = 5
MANIFEST, WEIGHTS, TOKENIZER = "config.json", "model.safetensors", "tokenizer.json"
HEADS = "heads.safetensors"
"""What only training reads. A checkpoint need not have it."""
REFERENCE = "reference.npz"
PRESETS = Path(__file__).parent / "presets"
DEPTH_ANYTHING = "depth-anything"
"""The name of the paper's depth generator, wherever a checkpoint may be named to supply one."""
DEPTH_ANYTHING_SIDES = {"cpu": 196, "gpu": 518}
"""The shorter side of its input. 518 is native; 196 is the most that a CPU runs in about the time of SigLIP."""


class Manifest(Frozen):
    format: int
    model: ModelConfig
    files: dict[str, str]
    """The SHA-256 of every other file."""


def _migrated(manifest: Manifest) -> Manifest:
    """Format 1 has no `search` switch, and its models fly as with it off."""
    if manifest.format > 1:
        return manifest
    switches = manifest.model.switches.model_copy(update={"search": False})
    return manifest.model_copy(update={"model": manifest.model.model_copy(update={"switches": switches})})


def graph(stage: str, int8: bool = False) -> str:
    return f"{stage}{'.int8' * int8}.onnx"


def _hash(file: Path) -> str:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


@dataclass(frozen=True)
class Checkpoint:
    folder: Path
    manifest: Manifest
    generator: "Checkpoint | None" = None
    """Another checkpoint, whose depth generator stands in for this one's."""
    is_depth_anything: bool = False
    """Whether this is the generator `DEPTH_ANYTHING`, whose config is not that of `folder`."""

    @classmethod
    def open(cls, name: str | os.PathLike[str], depth: str | os.PathLike[str] | None = None) -> "Checkpoint":
        """A preset, a folder or a Hugging Face id, in that order. Every file is checked against its hash."""
        folder = _locate(os.fspath(name))
        try:
            stated = json.loads((folder / MANIFEST).read_bytes())
            if not isinstance(stated, dict) or "format" not in stated:
                raise CheckpointError(f"{folder} is not an AutoFly checkpoint: its {MANIFEST} states no format")
            if stated["format"] not in range(1, FORMAT + 1):
                raise CheckpointError(
                    f"{folder} has format {stated['format']}, and this release reads up to {FORMAT}: upgrade"
                )
            opened = cls(
                folder, _migrated(Manifest.model_validate(stated)), cls.open_generator(depth) if depth else None
            )
        except OSError as error:
            raise CheckpointError(f"{folder} is not a checkpoint: cannot read {MANIFEST}: {error.strerror}") from None
        except ValidationError as error:
            raise CheckpointError(f"{folder / MANIFEST} is not valid: {explain(error)}") from None
        except ValueError as error:
            raise CheckpointError(f"{folder / MANIFEST} is corrupt: {error}") from None
        for file in opened.manifest.files:
            opened._check(file)
        if opened.generator and opened.generator.config.camera != opened.config.camera:
            raise CheckpointError(
                f"the depth generator in {opened.generator.folder} is for another camera than {folder}"
            )
        return opened

    @classmethod
    def open_generator(cls, name: str | os.PathLike[str], device: str = "cpu") -> "Checkpoint":
        """Open the checkpoint `name` for its depth generator. `DEPTH_ANYTHING` is `small` behind that model."""
        if name != DEPTH_ANYTHING:
            return cls.open(name)
        small = cls.open("small")
        assert small.config.grounding
        source = {"depth": "depth-anything-v2-small", "depth_side": DEPTH_ANYTHING_SIDES[device]}
        grounding = small.config.grounding.model_copy(update=source)
        config = small.config.model_copy(update={"grounding": grounding, "depth_head": None, "depth_validation": None})
        return cls(small.folder, small.manifest.model_copy(update={"model": config}), is_depth_anything=True)

    def adapt_to_device(self, device: str) -> "Checkpoint":
        """Return this checkpoint with its generator at the input size for `device`, if that is `DEPTH_ANYTHING`."""
        if self.generator and self.generator.is_depth_anything:
            return replace(self, generator=self.open_generator(DEPTH_ANYTHING, device))
        return self

    @property
    def is_preset(self) -> bool:
        return self.folder.parent == PRESETS

    @property
    def name(self) -> str:
        """The name that opens it from any working directory."""
        if self.is_depth_anything:
            return DEPTH_ANYTHING
        return self.folder.name if self.is_preset else str(self.folder)

    @property
    def is_depth_validated(self) -> bool:
        """Whether its own generator passed a recorded measurement on real images, or is a published Depth Anything."""
        config = self.config
        if config.depth_validation:
            return config.depth_validation.correlation >= MIN_CORRELATION
        if config.grounding:
            return is_published_depth_anything(config.grounding.depth or "")
        return config.depth_domain == "real"

    def record_depth_validation(self, validation: DepthValidation) -> "Checkpoint":
        """Write `validation` into the checkpoint's config file, and return the result. Its hash does not change."""
        manifest = json.loads((self.folder / MANIFEST).read_bytes())
        manifest["model"]["depth_validation"] = validation.model_dump()
        folders.write(self.folder / MANIFEST, f"{json.dumps(manifest, indent=2)}\n".encode())
        return self.open(self.folder)

    @property
    def config(self) -> ModelConfig:
        return self.manifest.model

    def card(self) -> Card:
        """Names the content, wherever the folder lies. With another depth generator, it is another checkpoint."""
        depth = self.generator or self
        manifests = (part.manifest.model_dump_json(exclude={"model": {"depth_validation"}}) for part in (self, depth))
        digest = hashlib.sha256("".join(manifests).encode())
        config = self.config
        return Card(
            checkpoint=digest.hexdigest()[:16],
            camera=config.camera,
            real_depth=depth.is_depth_validated and config.trained,
            categories=config.categories,
            open_vocabulary=bool(config.grounding),
        )

    def has_graphs(self, int8: bool = False) -> bool:
        return graph("vision", int8) in self.manifest.files

    def read(self, file: str) -> bytes:
        self._check(file)
        return (self.folder / file).read_bytes()

    def tokenizer(self) -> "Tokenizer":
        from tokenizers import Tokenizer  # an aircraft's install has none

        words: Tokenizer = Tokenizer.from_buffer(self.read(TOKENIZER))
        return words

    def _check(self, file: str) -> None:
        try:
            found = _hash(self.folder / file)
        except OSError as error:
            raise CheckpointError(f"the checkpoint {self.folder} is incomplete: {file}: {error.strerror}") from None
        if found != self.manifest.files.get(file):
            raise CheckpointError(f"the checkpoint {self.folder} is corrupt: {file} does not match its hash")


def is_published_depth_anything(source: str) -> bool:
    """Return whether the model `source`, a short name or a Hugging Face id, is one that its authors have measured."""
    return source == "depth-anything-v2-small" or source.startswith("depth-anything/")


def list_presets() -> list[str]:
    """Return the names of the checkpoints that ship in the package."""
    return sorted(path.parent.name for path in PRESETS.glob(f"*/{MANIFEST}"))


def _locate(name: str) -> Path:
    presets = list_presets()
    if name in presets:
        return PRESETS / name
    path = Path(os.path.expanduser(name))  # noqa: PTH111, since pathlib's raises on an unknown user
    if name and path.exists():
        return path.resolve()
    if name in ("base", "paper"):
        raise CheckpointError(f"{name} ships no weights; `autofly train --config {name}` makes a checkpoint of it")
    missing = f"there is no checkpoint {name!r}: it is not a preset ({', '.join(presets)}) or a folder"
    # A mistyped folder inside one that exists is not worth telling Hugging Face about.
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", name) or path.parent.exists():
        raise CheckpointError(missing)
    from huggingface_hub import hf_hub_download, snapshot_download

    try:
        # The manifest comes first, so that another kind of model is refused before its weights are fetched.
        manifest = Path(hf_hub_download(name, MANIFEST))
        if "format" not in json.loads(manifest.read_bytes()):
            return manifest.parent
        return Path(snapshot_download(name, revision=manifest.parent.name))
    except Exception as error:  # the hub's client raises its own, its HTTP library's, and the system's
        raise CheckpointError(f"{missing}, and Hugging Face did not give it ({type(error).__name__})") from None


def require_empty(directory: Path) -> None:
    """Raise unless a checkpoint can be written to `directory` without replacing anything."""
    if directory.is_file() or (directory.exists() and any(directory.iterdir())):
        raise InputError(f"{directory} holds other things; choose a new folder")


@contextmanager
def writing(folder: Path, config: ModelConfig) -> Iterator[Path]:
    """Gives a place for a checkpoint's files. The folder appears whole or not at all, and replaces nothing."""
    require_empty(folder)
    folder = folder.resolve()
    partial = folder.with_name(f".{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)
    partial.mkdir(parents=True)
    try:
        yield partial
    except BaseException:
        shutil.rmtree(partial)
        raise
    hashes = {
        file.relative_to(partial).as_posix(): _hash(file) for file in sorted(partial.rglob("*")) if file.is_file()
    }
    (partial / MANIFEST).write_text(
        Manifest(format=FORMAT, model=config, files=hashes).model_dump_json(indent=2) + "\n"
    )
    partial.rename(folder)
