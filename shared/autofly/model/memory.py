"""What a mission remembers from frame to frame, and the state that the LLM reads beside the picture.

The client keeps the memory and sends it with each frame, so replicas need none. Places are kept in the odometry's
frame: a memory that is a frame or two old, as it is when frames are pipelined, still points to the right place.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from autofly.arrays import Floats
from autofly.control import CRUISE_ALTITUDE, Action, Guidance, Odometry, wrap
from autofly.errors import WireError
from autofly.model.action_tokens import Prediction
from autofly.model.config import ModelConfig
from autofly.model.search import Search

FORGET_SECONDS = 8.0
SEARCH_RADIUS = 12.0
WATCH_RADIUS = 18.0
TURNING_SECONDS = 0.4
ALIGNED = math.radians(10)
STANDING = 0.2
"""Metres a second."""
BELIEF_SECONDS = 0.8
"""How long sightings take to build confidence, and their absence to wear it down."""
CONFIDENT, SURE = 0.35, 0.6
SAME_PLACE = 0.3
"""Two sightings agree when they are this share of their distance apart, and 1.5 m more."""

STATE_WIDTH = 16
GUIDANCE, SIGHTING = slice(0, 7), slice(7, 14)
MIRRORED = [1, 3, 8, 10, 15]
"""The entries of the state that change sign in a mirrored world."""


class Memory(NamedTuple):
    time: float = 0.0
    north: float = 0.0
    east: float = 0.0
    altitude: float = CRUISE_ALTITUDE
    heading: float = 0.0
    forward: float = 0.0
    yaw_rate: float = 0.0
    climb: float = 0.0
    turning: float = 0.0
    """The recent yaw rate."""
    sighted_north: float = 0.0
    sighted_east: float = 0.0
    sighting_left: float = 0.0
    """Seconds until the sighting is forgotten."""
    searched: float = 0.0
    """Seconds spent near the coarse goal without knowing where the target is."""
    aligned: float = 0.0
    """Without tracked guidance: 1 once the first turn is done."""
    confidence: float = 0.0
    """With the `search` switch: how well recent frames agree with the sighting, from 0 to 1."""

    def dead_reckoned(self, seconds: float) -> Odometry:
        course = self.heading + self.yaw_rate * seconds / 2
        return Odometry(
            self.time + seconds,
            self.north + self.forward * seconds * math.cos(course),
            self.east + self.forward * seconds * math.sin(course),
            self.altitude + self.climb * seconds,
            wrap(self.heading + self.yaw_rate * seconds),
        )


def last_sighting(stored: Floats) -> Guidance | None:
    """Where a stored memory has the target, from the place of its last frame."""
    memory = Memory(*stored[: len(Memory._fields)].tolist())
    return memory.dead_reckoned(0).toward(memory.sighted_north, memory.sighted_east) if memory.sighting_left else None


def _direction(to: Guidance | None) -> list[float]:
    """Five values for a bearing, and two for a distance; zeros for what is not known."""
    if to is None:
        return [0.0] * 7
    bearing = wrap(to.bearing)
    far = [0.0, 0.0] if to.distance is None else [1.0, 3 * math.exp(-to.distance / 10)]
    return [1.0, math.tanh(2 * bearing) * 2, math.cos(bearing), bearing, 0.0, *far]


@dataclass(frozen=True)
class Situation:
    """The memory, brought forward to the moment of a frame."""

    config: ModelConfig
    memory: Memory
    pose: Odometry
    given: Guidance | None
    elapsed: float
    search: Search

    @classmethod
    def recall(
        cls, config: ModelConfig, stored: Floats, guidance: Guidance | None, pose: Odometry | None
    ) -> "Situation":
        """`stored` is empty at a mission's start. Without odometry, the drone is taken to have flown as it was told."""
        size = len(Memory._fields)
        if stored.shape not in ((0,), (size + len(Search._fields),)) or not np.isfinite(stored).all():
            raise WireError("the mission's memory does not come from this checkpoint")
        memory = Memory(*stored[:size].tolist())
        pose = pose or memory.dead_reckoned(config.period)
        elapsed = max(pose.time - memory.time, 0.0) if len(stored) else 0.0
        search = Search.begin(pose, guidance)
        if len(stored):
            metres, turn = (
                math.hypot(pose.north - memory.north, pose.east - memory.east),
                wrap(pose.heading - memory.heading),
            )
            search = Search(*stored[size:].tolist()).moved(metres, turn, pose, guidance)
        now = cls(config, memory, pose, guidance, elapsed, search)
        goal, left = now.guidance, max(memory.sighting_left - elapsed, 0.0)
        searching = goal is not None and goal.distance is not None and goal.distance < SEARCH_RADIUS
        searched = memory.searched + elapsed * (searching and memory.confidence < CONFIDENT)
        return replace(
            now,
            memory=memory._replace(sighting_left=left, searched=searched, confidence=memory.confidence * bool(left)),
        )

    @property
    def guidance(self) -> Guidance | None:
        return self.search.guidance(self.pose, self.given) if self.config.switches.search else self.given

    @property
    def looks(self) -> bool:
        """Whether SigLIP looks at this frame. Far from the coarse goal, with nothing sighted, once a second will do."""
        goal, memory = self.guidance, self.memory
        cruising = self.elapsed and goal and (goal.distance or 0) > WATCH_RADIUS and not memory.sighting_left
        return not (cruising and self.config.grounding) or self.pose.time // 1 != memory.time // 1

    @property
    def remembered(self) -> Guidance | None:
        """Where the target was last seen."""
        memory = self.memory
        return self.pose.toward(memory.sighted_north, memory.sighted_east) if memory.sighting_left else None

    def state(self) -> Floats:
        memory, tracked = self.memory, self.config.switches.tracked_guidance
        goal, sighting = _direction(self.guidance if tracked else None), _direction(self.remembered)
        goal[4], sighting[4] = min(memory.searched / 30, 2.0) * tracked, memory.sighting_left / FORGET_SECONDS
        if self.config.switches.search:
            sighting[5] = 2 * memory.confidence
        height = min(max(self.pose.altitude - CRUISE_ALTITUDE, -2.0), 2.0)
        return np.array([*goal, *sighting, height, 1.5 * memory.turning], np.float32)

    def _sighted(self, seen: Guidance | None) -> Memory:
        """The memory after a frame that did or did not show the target."""
        memory, before = self.memory, self.remembered
        # A first sighting counts for one period. A camera that outruns the odometry adds no evidence between poses.
        seconds = self.elapsed if before else self.elapsed or self.config.period
        gain = -math.expm1(-seconds / BELIEF_SECONDS)
        if seen is None or seen.distance is None:
            missed = before and abs(before.bearing) < 0.4 * self.config.camera.fov
            return memory._replace(confidence=memory.confidence * (1 - gain / 2)) if missed else memory
        place, old = self.pose.point_at(seen.bearing, seen.distance), (memory.sighted_north, memory.sighted_east)
        if not self.config.switches.search:
            memory = memory._replace(searched=0.0)
        elif before and math.dist(place, old) < 1.5 + SAME_PLACE * seen.distance:
            place = (place[0] + old[0]) / 2, (place[1] + old[1]) / 2
            memory = memory._replace(confidence=memory.confidence + gain * (1 - memory.confidence))
        elif memory.confidence > 1.5 * gain:  # one odd frame does not move a place that many agreed on
            return memory._replace(confidence=memory.confidence - gain)
        else:
            memory = memory._replace(confidence=gain)
        return memory._replace(sighted_north=place[0], sighted_east=place[1], sighting_left=FORGET_SECONDS)

    def judged(self, prediction: Prediction) -> Prediction:
        """With its status held to its own sighting. The token alone may hover before the target, or stop askew."""
        seen, within, action = prediction.sighting, self.config.stop_within, prediction.action
        if not (within and seen and seen.distance is not None):
            return prediction
        near = action.status == "arrived" or (seen.distance <= within and self.memory.confidence >= SURE)
        there = near and abs(seen.bearing) <= ALIGNED
        if self.config.grounding and self.memory.forward < STANDING and self.memory.confidence < SURE:
            action = self._facing(action, seen.bearing)
        return replace(prediction, action=replace(action, status="arrived" if there else "target_seen"))

    def _facing(self, action: Action, bearing: float) -> Action:
        """A standing drone first turns to what it has just seen. That is safe, and gives it a better look."""
        turn = float(np.clip(2.5 * bearing, *self.config.actions.yaw_rate))
        return replace(action, yaw_rate=turn, forward=action.forward * (abs(bearing) <= ALIGNED))

    def conclude(self, prediction: Prediction) -> tuple[Action, Floats]:
        """The action to fly, and the memory to store."""
        action, memory = prediction.action, self._sighted(prediction.sighting)
        knows = prediction.sighting or action.status == "arrived" or memory.confidence >= CONFIDENT
        if self.config.switches.search and self.given is None and not knows:
            action = self.search.unguided(action, self.config.actions.yaw_rate[1])
        if not self.config.switches.tracked_guidance and not memory.aligned:
            bearing = wrap(self.guidance.bearing) if self.guidance else 0.0
            if abs(bearing) > ALIGNED:
                action = Action(yaw_rate=float(np.clip(1.5 * bearing, *self.config.actions.yaw_rate)))
            else:
                memory = memory._replace(aligned=1.0)
        if action.ends_mission:
            action = replace(action, forward=0.0, yaw_rate=0.0, climb=0.0)
        turning = memory.turning + (action.yaw_rate - memory.turning) * -math.expm1(-self.elapsed / TURNING_SECONDS)
        memory = memory._replace(
            **vars(self.pose), forward=action.forward, yaw_rate=action.yaw_rate, climb=action.climb, turning=turning
        )
        return action, np.array([*memory, *self.search])
