"""Flights in the embedded world, encoded as they are flown. Whoever flies, the expert gives the label."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from autofly.arrays import Array, Floats
from autofly.control import HOVER, STATUSES, Action, Guidance
from autofly.engines import Runtime
from autofly.images import Camera
from autofly.model import seeking
from autofly.model.action_tokens import Prediction
from autofly.model.memory import Memory, Situation
from autofly.training import store
from autofly.training.optics import Optics
from autofly.training.pictures import LEAST_PIXELS, cell_pixels, inverse_depth
from autofly.training.stand_in import StandIn
from autofly.training.store import FOREIGN, UNNAMED
from autofly.training.student import student_in
from autofly.world import episodes, expert, language
from autofly.world.episodes import Episode
from autofly.world.renderer import View
from autofly.world.seeds import Stream
from autofly.world.simulation import Simulation
from autofly.world.solids import nearest

MAX_FRAMES = 260
REMEMBERED_WITHIN = 4.0
"""A sighting counts as the target's when it lies this near to it. The expert ignores any other."""


def labels(action: Action, sighting: Guidance | None) -> dict[str, object]:
    return vars(action) | {"status": STATUSES.index(action.status)} | (vars(sighting) if sighting else {})


@dataclass(frozen=True)
class Job:
    checkpoint: Path
    runtime: Runtime
    depth: str | None
    student_share: float
    stride: int
    drills: bool
    seed: int
    looking: bool
    index: int
    file: Path


def _renamed(rng: np.random.Generator, episode: Episode) -> tuple[Episode, str | None, str | None]:
    """Mostly the episode as it is. Otherwise its target is named by one word only, or is not there."""
    objects, (colour, category) = episode.scene.objects, (episode.target.colour, episode.target.category)
    kind = rng.choice(["whole", "category", "colour", "absent", "foreign"], p=[0.7, 0.1, 0.04, 0.13, 0.03])
    if kind == "category":
        return episode.keeping([o == objects[0] or o.category != category for o in objects]), None, category
    if kind == "colour":
        return episode.keeping([o == objects[0] or o.colour != colour for o in objects]), colour, None
    if kind == "whole":
        return episode, colour, category
    if kind == "absent":
        return episode.without_target(), colour, category
    return episode.without_target(), colour if rng.random() < 0.6 else None, language.UNKNOWN


def _start_near(rng: np.random.Generator, simulation: Simulation) -> None:
    """Most of a flight is far from the objects. Starting near them gives more of the rest."""
    scene = simulation.scene
    inward = math.atan2(scene.start[1] - scene.goal[1], scene.start[0] - scene.goal[0])
    for _ in range(20):
        side, away = inward + rng.uniform(-1, 1), rng.uniform(8, 30)
        spot = np.array(
            [scene.goal[0] + away * math.cos(side), scene.goal[1] + away * math.sin(side), rng.uniform(1, 3.5)]
        )
        if nearest(scene.solids, spot[0], spot[1], spot[2], 1.0)[1] < 0:
            simulation.drone.place(spot, side + math.pi + rng.normal(0, 1))
            return


def fly(job: Job) -> None:
    """Fly one episode, and store its frames."""
    student = student_in(job.checkpoint, job.runtime, job.depth)
    config = student.config
    episode = episodes.draw(episodes.TRAINING, Stream.FLIGHT_TRAINING, job.seed, job.index)
    rng = np.random.default_rng([episode.flight_seed, 1])
    colour: str | None = episode.target.colour
    category: str | None = episode.target.category
    told = "all"
    if job.drills:
        episode, colour, category = _renamed(rng, episode)
        told = str(rng.choice(["all", "bearing", "nothing"], p=[0.87, 0.08, 0.05]))
    instruction = language.instruction(rng, colour, category, unknown_words=category == language.UNKNOWN)
    world, objects = Simulation(episode), episode.scene.objects
    if job.drills and (told != "all" or not world.task.present or rng.random() < 0.8):
        _start_near(rng, world)
    most = MAX_FRAMES if told == "all" and world.task.present else MAX_FRAMES // 2
    has_odometry, jitter, true_depth = rng.random() < 0.85, rng.choice([0, 0.3]), rng.random() < 0.12
    period = rng.uniform(0.1, 0.3) if has_odometry else config.period
    delay = min(max(rng.uniform(-0.1, 0.2), 0.0), 0.9 * period)
    optics = Optics.draw(rng, config.camera)
    glimpse = Camera(optics.camera.width // 5, optics.camera.height // 5, optics.camera.fov)  # to tell what is in view
    kinds = np.array([(config.colours.index(o.colour), config.categories.index(o.category)) for o in objects])
    named = np.where([bool(colour), bool(category)], kinds[0], UNNAMED)
    if category == language.UNKNOWN:
        named[1] = FOREIGN

    stand_in = StandIn(rng, world, colour, category) if config.grounding else None

    def found(view: View) -> Array | None:
        """The tokens of a checkpoint with `grounding`."""
        if not stand_in:
            return None
        if not situation.looks:
            return seeking.blank(config)
        if job.looking:
            return seeking.tokens(student.seeker.cells(student.seeker.features(view.rgb), instruction))
        return seeking.tokens(stand_in(view))

    frames: list[dict[str, object]] = []
    memory: Floats = np.zeros(0)
    action, endings, sought = HOVER, 0, False
    for step in range(most):
        if step % 10 == 0:
            student_flies, swerve = rng.random() < job.student_share, rng.normal(0, jitter, 2)
        wanted = step % job.stride == 0
        guidance = {"all": world.guidance, "bearing": Guidance(world.guidance.bearing)}.get(told)
        situation = Situation.recall(config, memory, guidance, world.odometry if has_odometry else None)
        if step == 0 and not world.task.present:  # skip some of the search, and sometimes reach its end
            situation = replace(situation, memory=Memory(searched=rng.uniform(0, expert.PATIENCE)))
        if wanted or job.student_share:
            view = optics.develop(world.view(optics.camera))
            truth = inverse_depth(view) if true_depth else None
            encoded = student.encode(view.rgb, None if truth is None else truth / (truth + truth.mean()), found(view))
        else:
            view = world.view(glimpse)

        seen = expert.sighting(world, view) if situation.looks else None
        recalled, kept = situation.remembered, situation.memory
        remembered = False
        if recalled and recalled.distance is not None and world.task.present:
            place = world.pose.point_at(recalled.bearing, recalled.distance)
            remembered = math.dist(place, world.task.centre[:2]) < REMEMBERED_WITHIN
        advice = expert.advise(world, situation.guidance, seen is not None, remembered, kept.turning, kept.searched)
        label = advice.action
        sought |= seen is not None
        # The first turn is not the model's.
        if wanted and (config.switches.tracked_guidance or kept.aligned or not frames):
            pixels = cell_pixels(view, len(objects)).sum(0)
            shown = np.where(pixels.max(1) >= LEAST_PIXELS, pixels.argmax(1), -1)
            known: dict[str, object] = {
                "named": named,
                "shown": np.where(shown[:, None] < 0, UNNAMED, kinds[shown]),
                "labelled": True,
            }
            known["looked"] = job.looking and situation.looks
            plan = {"free": advice.free, "target": shown == 0, "symmetric": advice.symmetric, "seeking": sought}
            frames.append({**encoded, "state": situation.state(), **labels(label, seen), **known, **plan})

        if job.student_share:  # the memory is always the student's own, mistakes and all
            prediction = student.predict(instruction, encoded, situation)
        else:
            blurred = seen and Guidance(
                seen.bearing + rng.normal(0, 0.04), (seen.distance or 0) * rng.uniform(0.85, 1.15)
            )
            prediction = Prediction(label, blurred if rng.random() < 0.7 and config.switches.status else None)
        # The expert swerves now and then, so that the frames also show how to recover.
        swerved = replace(label, yaw_rate=label.yaw_rate + swerve[0], climb=label.climb + swerve[1] / 2)
        flown = prediction.action if student_flies else swerved
        world.fly(action, delay)
        action, memory = situation.conclude(replace(prediction, action=replace(flown, status="searching")))
        world.fly(action, period - delay)
        endings += label.ends_mission
        if world.collided or endings == 3:
            break
    store.save(job.file, config, frames)
