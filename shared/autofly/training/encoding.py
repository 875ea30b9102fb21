"""A data set's episodes through the frozen encoders, into the store.

Where a data set does not say what is in view, the starting checkpoint's own opinion is the label. It then keeps its
sense of when it has arrived, and learns only the actions anew.
With no such checkpoint, a flight has arrived where it ends. With `grounding`, hindsight and SigLIP give the labels.
"""

import math
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from autofly import images
from autofly.arrays import Floats
from autofly.control import STATUSES, Action, Guidance, Odometry
from autofly.data.dataset import DataSet
from autofly.data.flight import ACTION, FREE, GUIDANCE, LOGS, STATE, STATUS, TARGET, Flight
from autofly.engines import Runtime
from autofly.model import prompt
from autofly.model.action_tokens import Prediction
from autofly.model.memory import Situation
from autofly.model.seeking import tokens
from autofly.training import hindsight, store
from autofly.training.optics import photometric
from autofly.training.rollouts import labels
from autofly.training.student import Student, student_in
from autofly.world.scenes import GUIDANCE_ERROR

ARRIVED_FRAMES = 2
SHOWS = 0.2
"""SigLIP's chance for the target, where the flight's end puts it, from which it counts as seen."""
STRIDE = 2
"""With `grounding`, one frame in so many is learned from. SigLIP is slow, and neighbours teach nearly the same."""
opened = lru_cache(4)(DataSet)


@dataclass(frozen=True)
class Job:
    checkpoint: Path
    runtime: Runtime
    depth: str | None
    trusted: bool
    """Whether the checkpoint has been trained, and so has an opinion."""
    dataset: Path
    index: int
    views: int
    seed: int
    file: Path


def features_of(frames: Path) -> Path:
    """Where SigLIP's features of an episode are kept."""
    return frames.with_suffix(".npy")


def _course(flight: Flight, rng: np.random.Generator) -> list[tuple[Odometry | None, Guidance | None]]:
    """Each frame's pose and guidance. With no coarse goal on record, it is roughly where the flight ended."""
    columns, blank = flight.columns, [None] * len(flight)
    told = [
        Guidance(bearing, far if far >= 0 else None) for bearing, far in columns.get(GUIDANCE, np.zeros(0)).tolist()
    ]
    if STATE not in columns:
        return list(zip(blank, told or blank, strict=True))
    poses = [Odometry(step / flight.fps, *row) for step, row in enumerate(columns[STATE][:, [0, 1, 2, 5]].tolist())]
    if not told or flight.about.flyer in LOGS:
        end = poses[-1].point_at(*(columns[GUIDANCE][-1] if told else (0.0, 0.0)))
        goal = end + rng.uniform(-1, 1, 2) * GUIDANCE_ERROR / math.sqrt(2)
        told = [pose.toward(*goal) for pose in poses]
    return list(zip(poses, told, strict=True))


def _frames(
    student: Student, job: Job, flight: Flight, rng: np.random.Generator, augment: bool
) -> list[dict[str, object]]:
    config, columns, frames = student.config.model_copy(update={"period": 1 / flight.fps}), flight.columns, []
    words = student.words(flight.instruction)
    words = np.pad(words, (prompt.MAX_WORDS + 1 - len(words), 0))
    course = _course(flight, rng)
    track = hindsight.track(opened(job.dataset), job.index)
    features = np.load(features_of(job.file), "r") if config.grounding else None
    memory: Floats = np.zeros(0)
    seeking = False
    for step, rgb in enumerate(flight.pictures()):
        row = {name: values[step].tolist() for name, values in columns.items()}
        image = images.fit(rgb, config.camera, flight.fov)
        vision = (
            None if features is None else tokens(student.seeker.cells(features[step // STRIDE], flight.instruction))
        )
        encoded = student.encode(photometric(rng, image) if augment else image, vision=vision)
        pose, guidance = course[step]
        situation = Situation.recall(config, memory, guidance, pose)
        frame: dict[str, object] = {"named": store.UNNAMED, "shown": store.UNNAMED, "words": words}
        if STATUS in row:
            status, (bearing, distance, left, right) = STATUSES[int(row[STATUS][0])], row[TARGET]
            seen = Guidance(bearing, distance) if distance else None
            target = hindsight.covered(config, left, right)
            frame |= {"labelled": True, "free": columns[FREE][step].reshape(3, -1), "target": target}
        elif track is not None and vision is not None:
            (bearing, distance), (left, right) = track[step, :2].tolist(), track[step - step % STRIDE, 2:].tolist()
            shows = distance and vision[hindsight.covered(config, left, right), config.rows].max(initial=0) > SHOWS
            ended = step >= hindsight.arrival(flight)
            status = "arrived" if ended else "target_seen" if shows else "searching"
            seen = Guidance(bearing, distance) if shows or ended else None
        elif not job.trusted:
            status, seen = (
                "arrived" if hindsight.whole(flight) and step >= len(flight) - ARRIVED_FRAMES else "searching",
                None,
            )
        else:
            opinion = student.predict(flight.instruction, encoded, situation)
            status, seen = opinion.action.status, opinion.sighting
        action = replace(Action(*row[ACTION]), status=status)
        seeking = seeking or (seen is not None if flight.first_seen is None else step >= flight.first_seen)
        if features is None or step % STRIDE == 0 or action.ends_mission:
            frames.append({**frame, **encoded, "state": situation.state(), **labels(action, seen), "seeking": seeking})
        guided = replace(situation, given=situation.guidance)  # or the search's own turns would replace those on record
        _, memory = guided.conclude(Prediction(replace(action, status="searching"), seen))
    return frames


def encode(job: Job) -> None:
    student, data = student_in(job.checkpoint, job.runtime, job.depth), opened(job.dataset)
    flight, rng = data[job.index], np.random.default_rng([job.seed, job.index])
    with data.blaming(job.index):
        frames = [frame for view in range(job.views) for frame in _frames(student, job, flight, rng, view > 0)]
    store.save(job.file, student.config, frames)
