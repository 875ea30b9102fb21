"""SigLIP's features, of rendered pictures and of data sets. They are the costly part, and are kept on disk."""

import io
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from autofly import folders, images
from autofly.arrays import Array
from autofly.engines import Runtime
from autofly.training import encoding, pictures
from autofly.training.student import student_in
from autofly.world.seeds import Stream

PER_SCENE = 10
SUBJECTS = (pictures.Subject(6, 0.85, (2.5, 17)), pictures.Subject(60, 1.0, (2.5, 12)))
LABELS = ("present", "certain", "cover", "colour", "category", "distance")


@dataclass(frozen=True)
class Job:
    checkpoint: Path
    runtime: Runtime
    source: int | Path
    """A seed, or a data set."""
    index: int
    """Of the scene, or the episode."""
    file: Path


def _save(file: Path, array: Array) -> None:
    np.save(content := io.BytesIO(), array)
    folders.write(file, content.getvalue())


def look(job: Job) -> None:
    student = student_in(job.checkpoint, job.runtime, None)
    config, features = student.config, student.seeker.features
    if isinstance(job.source, Path):
        data = encoding.opened(job.source)
        with data.blaming(job.index):
            flight = data[job.index]
            some = islice(flight.pictures(), 0, None, encoding.STRIDE)
            _save(job.file, np.stack([features(images.fit(rgb, config.camera, flight.fov)) for rgb in some]))
        return
    rng = Stream.PERCEPTION_TRAINING.rng(job.source, job.index)
    views = islice(pictures.views(rng, config, SUBJECTS[job.index % len(SUBJECTS)], True), PER_SCENE)
    rows = [(features(view["image"]), *(view[name] for name in LABELS)) for view in views]
    layout = [(name, value.dtype, value.shape) for name, value in zip(("features", *LABELS), rows[0], strict=True)]
    _save(job.file, np.array(rows, layout))
