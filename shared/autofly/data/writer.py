"""Writes LeRobot's format 3, with files of its own for each episode. The data set is whole after every episode."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas
import pyarrow
from pyarrow import parquet

from autofly import folders
from autofly.arrays import Array, Arrays
from autofly.control import CONTROL_PERIOD
from autofly.data import dataset, flight, video
from autofly.data.flight import FORMAT, NAMES, STATUS, Flight
from autofly.errors import InputError

FPS = round(1 / CONTROL_PERIOD)
CAMERA = "observation.images.front"
CHUNK = 1000
PLACE = "chunk-{chunk_index:03d}/file-{file_index:03d}"
DATA_PATH, VIDEO_PATH = f"data/{PLACE}.parquet", f"videos/{{video_key}}/{PLACE}.mp4"
QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}


@dataclass(frozen=True)
class Packed:
    """A checked flight with its pictures compressed, small enough to send between processes."""

    flight: Flight
    video: video.Video


def pack(flown: Flight) -> Packed:
    flight.check(flown)
    return Packed(replace(flown, pictures=partial(iter, ())), video.encode(flown.pictures(), FPS))


def _statistics(values: Array, frames: int, shape: tuple[int, ...] = (-1,)) -> dict[str, Any]:
    values = values.reshape(len(values), -1).astype(float)
    found = {"min": values.min(0), "max": values.max(0), "mean": values.mean(0), "std": values.std(0)}
    found |= {name: np.quantile(values, share, axis=0) for name, share in QUANTILES.items()}
    return {name: value.reshape(shape).tolist() for name, value in found.items()} | {"count": [frames]}


def _pooled(first: Arrays, second: Arrays) -> Arrays:
    """Two sets of statistics as one. Quantiles are averaged, as LeRobot's are."""
    count = first["count"] + second["count"]

    def mean(ours: Array, theirs: Array) -> Array:
        return np.asarray((ours * first["count"] + theirs * second["count"]) / count)

    both = {name: mean(first[name], second[name]) for name in ("mean", *QUANTILES)}
    both["std"] = np.sqrt(mean(*(part["std"] ** 2 + (part["mean"] - both["mean"]) ** 2 for part in (first, second))))
    return both | {
        "min": np.minimum(first["min"], second["min"]),
        "max": np.maximum(first["max"], second["max"]),
        "count": count,
    }


class Writer:
    def __init__(self, folder: Path) -> None:
        self.folder, self.episodes, self.frames = folder, 0, 0
        self.sources: list[str] = []
        self._tasks: dict[str, int] = {}
        self._statistics: dict[str, Arrays] = {}
        self._features: dict[str, Any] = {}
        if (folder / dataset.INFO).exists():
            committed = len(dataset.DataSet(folder))
            self._features = json.loads((folder / dataset.INFO).read_bytes())["features"]
            for row in islice(dataset.episode_rows(folder), committed):
                self._count(row)
            if self.episodes != committed:
                raise InputError(f"{folder} has lost a file in meta/episodes; `autofly data check` says which")

    def _count(self, row: dict[str, Any]) -> None:
        self.episodes, self.frames = self.episodes + 1, self.frames + row["length"]
        self.sources.append(row["source"])
        self._tasks.setdefault(row["tasks"][0], len(self._tasks))
        for key in self._features:
            own = {name.rpartition("/")[2]: np.array(row[name]) for name in row if name.startswith(f"stats/{key}/")}
            self._statistics[key] = _pooled(self._statistics[key], own) if key in self._statistics else own

    def _describe(self, columns: Arrays, clip: video.Video) -> None:
        height, width, _ = clip.shape
        coding = {"height": height, "width": width, "codec": "h264", "pix_fmt": "yuv420p", "is_depth_map": False}
        info = {f"video.{key}": value for key, value in (coding | {"fps": FPS, "channels": 3}).items()}
        features: dict[str, Any] = {
            CAMERA: {
                "dtype": "video",
                "shape": list(clip.shape),
                "names": ["height", "width", "channels"],
                "info": info | {"has_audio": False},
            }
        }
        for key, values in columns.items():
            features[key] = {
                "dtype": values.dtype.name,
                "shape": list(values.shape[1:]) or [1],
                "names": NAMES.get(key),
            }
        if differing := [key for key in features | self._features if features.get(key) != self._features.get(key)]:
            if self._features:
                raise InputError(
                    f"its {differing[0]} is not like the episodes' in {self.folder} "
                    "(another size of picture, or recorded in only one of them); put it in a new data set"
                )
            self._features = features

    def _save(self, name: str, table: pyarrow.Table) -> None:
        parquet.write_table(table, content := io.BytesIO())
        folders.write(self.folder / name, content.getvalue())

    def add(self, packed: Packed) -> None:
        flown, index, steps = packed.flight, self.episodes, np.arange(len(packed.flight))
        columns: Arrays = {
            key: values[:, 0].astype(np.int64) if key == STATUS else values.astype(np.float32)
            for key, values in flown.columns.items()
        }
        columns |= {
            "timestamp": (steps / FPS).astype(np.float32),
            "frame_index": steps,
            "episode_index": np.full_like(steps, index),
            "index": self.frames + steps,
            "task_index": np.full_like(steps, self._tasks.get(flown.instruction, len(self._tasks))),
        }
        self._describe(columns, packed.video)
        place = dict(zip(("chunk_index", "file_index"), divmod(index, CHUNK), strict=True))
        statistics = {key: _statistics(values, len(flown)) for key, values in columns.items()}
        statistics[CAMERA] = _statistics(packed.video.sample, len(flown), (3, 1, 1))
        row = {
            "episode_index": index,
            "tasks": [flown.instruction],
            "length": len(flown),
            "dataset_from_index": self.frames,
            "dataset_to_index": self.frames + len(flown),
            **{f"{part}/{key}": place[key] for part in ("data", f"videos/{CAMERA}", "meta/episodes") for key in place},
            f"videos/{CAMERA}/from_timestamp": 0.0,
            f"videos/{CAMERA}/to_timestamp": len(flown) / FPS,
            **{f"stats/{key}/{name}": value for key, own in statistics.items() for name, value in own.items()},
            **vars(flown.about),
            "fov": flown.fov or 0.0,
        }
        cells = {
            key: values if values.ndim == 1 else pyarrow.FixedSizeListArray.from_arrays(values.ravel(), values.shape[1])
            for key, values in columns.items()
        }
        folders.write(self.folder / VIDEO_PATH.format(video_key=CAMERA, **place), packed.video.content)
        self._save(DATA_PATH.format(**place), pyarrow.table(cells))
        self._save(f"meta/episodes/{PLACE.format(**place)}.parquet", pyarrow.Table.from_pylist([row]))
        self._count(row)
        self._commit()

    def _commit(self) -> None:
        """An episode counts once info.json does, so that comes last."""
        tasks = pandas.DataFrame({"task_index": self._tasks.values()}, pandas.Index(list(self._tasks), name="task"))
        self._save("meta/tasks.parquet", pyarrow.Table.from_pandas(tasks))
        folders.write(self.folder / "meta/stats.json", json.dumps(self._statistics, default=np.ndarray.tolist).encode())
        info = {
            "codebase_version": "v3.0",
            "robot_type": "quadrotor",
            "total_episodes": self.episodes,
            "total_frames": self.frames,
            "total_tasks": len(self._tasks),
            "chunks_size": CHUNK,
            "data_files_size_in_mb": 100,
            "video_files_size_in_mb": 200,
            "fps": FPS,
            "splits": {"train": f"0:{self.episodes}"},
            "data_path": DATA_PATH,
            "video_path": VIDEO_PATH,
            "features": self._features,
        }
        folders.write(self.folder / dataset.INFO, json.dumps(info, indent=2).encode())


@contextmanager
def writing(folder: Path, **settings: Any) -> Iterator[Writer]:
    """Begin a data set, or add to one that was begun with the same settings."""
    folders.claim(folder, dataset.OURS, {"format": FORMAT, **settings})
    with folders.locked(folder):
        yield Writer(folder)
