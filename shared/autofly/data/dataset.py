"""Reads a data set in LeRobot's format 3, ours or another tool's, an episode at a time."""

import hashlib
import io
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow
from pyarrow import parquet
from pydantic import BaseModel, PositiveFloat

from autofly import images, settings
from autofly.arrays import Arrays, Picture
from autofly.data import flight, video
from autofly.data.flight import ACTION, FORMAT, FREE, NAMES, STATUS, TARGET, About, Flight
from autofly.errors import InputError, describe

INFO, OURS, PHASES = "meta/info.json", "meta/autofly.json", "meta/phases.json"


class Feature(BaseModel):
    dtype: str
    shape: list[int]
    names: Any = None


class Info(BaseModel):
    fps: PositiveFloat
    total_episodes: int
    features: dict[str, Feature]
    data_path: str
    video_path: str | None = None


def _json(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes())) if file.exists() else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{file} is corrupt: {error}") from None


def table(file: Path, **options: Any) -> pyarrow.Table:
    if not file.is_file():
        raise InputError(f"{file} is missing")
    try:
        return parquet.read_table(file, partitioning=None, use_threads=False, **options)
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{file} cannot be read: {describe(error):.200}") from None


def episode_rows(folder: Path) -> Iterator[dict[str, Any]]:
    for file in sorted(folder.glob("meta/episodes/*/*.parquet")):
        yield from table(file).to_pylist()


class DataSet:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not (stated := _json(folder / INFO)):
            raise InputError(f"{folder} is not a data set: it has no {INFO}")
        if not str(version := stated.get("codebase_version")).startswith("v3."):
            raise InputError(f"{folder} has LeRobot's format {version}, and not v3; LeRobot has a converter for v2.1")
        if (ours := _json(folder / OURS).get("format", FORMAT)) != FORMAT:
            raise InputError(f"{folder} has data set format {ours}, and this release reads {FORMAT}: upgrade")
        self.info = settings.check(Info, stated, folder / INFO)
        features = self.info.features
        cameras = [key for key, feature in features.items() if feature.dtype in ("video", "image")]
        if not cameras or ACTION not in features:
            raise InputError(f"{folder} needs a camera and an action, and has only {', '.join(features)}")
        self._camera = next((key for key in cameras if "front" in key), cameras[0])
        # Another tool's state means whatever that tool meant, so only columns with our names are read.
        self._keys = [key for key in NAMES if key == ACTION or (key in features and features[key].names == NAMES[key])]
        if not {STATUS, TARGET, FREE} <= set(self._keys):
            self._keys = [key for key in self._keys if not key.startswith("label.")]
        self._rows = {
            row["episode_index"]: {key: value for key, value in row.items() if not key.startswith("stats/")}
            for row in episode_rows(folder)
            if row["episode_index"] < len(self)
        }
        self.phases = _json(folder / PHASES)

    def __len__(self) -> int:
        return self.info.total_episodes

    def __iter__(self) -> Iterator[Flight]:
        return map(self.__getitem__, range(len(self)))

    @property
    def tasks(self) -> list[str]:
        return sorted({task for row in self._rows.values() for task in row["tasks"]})

    @property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps([self._rows, self.phases], default=str).encode()).hexdigest()[:16]

    @contextmanager
    def blaming(self, index: int) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.folder}, episode {index}: {error}") from None

    def __getitem__(self, index: int) -> Flight:
        with self.blaming(index):
            if not (row := self._rows.get(index)):
                raise InputError("its file in meta/episodes is missing")
            try:
                return self._read(index, row)
            except (KeyError, IndexError) as error:
                raise InputError(f"its entry in meta/episodes is incomplete: {error}") from None

    def _read(self, index: int, row: dict[str, Any]) -> Flight:
        def path(pattern: str | None, prefix: str) -> Path:
            numbers = {name: row[f"{prefix}/{name}"] for name in ("chunk_index", "file_index")}
            return self.folder / (pattern or "").format(video_key=self._camera, **numbers)

        file, mine = path(self.info.data_path, "data"), [("episode_index", "=", index)]
        frames = table(file, columns=self._keys, filters=mine)
        if len(frames) != row["length"]:
            raise InputError(f"{file} has {len(frames)} of its {row['length']} frames")
        try:
            columns: Arrays = {
                key: np.array(frames[key].to_pylist(), float).reshape(len(frames), -1) for key in self._keys
            }
        except (ValueError, TypeError):
            raise InputError(f"{file} has a frame whose values are missing, or are not numbers") from None

        def stills() -> Iterator[Picture]:
            for cell in table(file, columns=[self._camera], filters=mine)[self._camera]:
                yield images.read(io.BytesIO(cell.as_py()["bytes"] or b""), f"a picture in {file}")

        pictures = partial(stills)
        if self.info.features[self._camera].dtype == "video":
            clip, start = (
                path(self.info.video_path, f"videos/{self._camera}"),
                row[f"videos/{self._camera}/from_timestamp"],
            )
            if not clip.is_file():
                raise InputError(f"{clip} is missing")
            pictures = partial(video.decode, clip, start, self.info.fps, len(frames))
        first_seen = self.phases.get("first_seen", {}).get(str(index))
        if first_seen is None and TARGET in columns:
            first_seen = int(np.append(columns[TARGET][:, 1] > 0, True).argmax())
        about = About(**{key: row[key] for key in vars(About()) if key in row})
        read = Flight(row["tasks"][0], columns, pictures, self.info.fps, row.get("fov") or None, about, first_seen)
        flight.check(read)
        return read

    def check_tasks(self, read: Callable[[str], object]) -> None:
        """Raises at the first episode whose instruction `read` refuses."""
        for index, row in self._rows.items():
            with self.blaming(index):
                read(row["tasks"][0])

    def checked(self) -> "DataSet":
        """Raises at the first episode that cannot be trained on. Pictures are not decoded."""
        if not sum(1 for _ in self):
            raise InputError(f"{self.folder} has no episodes")
        return self
