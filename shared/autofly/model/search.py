"""Searching with less than a coarse goal. These rules make up the guidance that the LLM is then given.

With a bearing only, the goal is where the bearing swings round. With no guidance, the drone keeps its course and stops
now and then to look all around.
"""

import math
from typing import NamedTuple

from autofly.control import Action, Guidance, Odometry, wrap

FIRST_LOOK, LOOK_EVERY = 3.0, 18.0
GIVE_UP_AFTER = 100.0
"""Metres flown with no guidance. A look at the very start would give every single picture the same action."""
LOOK_AROUND = math.radians(300)
"""The way back to the course shows the rest."""


class Search(NamedTuple):
    course: float
    passed: float = 0.0
    """1 once the bearing has swung round, at the place that follows."""
    north: float = 0.0
    east: float = 0.0
    turn_left: float = 0.0
    flown: float = 0.0

    @classmethod
    def begin(cls, pose: Odometry, given: Guidance | None) -> "Search":
        return cls(pose.heading + (given.bearing if given else 0.0))

    def moved(self, metres: float, turn: float, pose: Odometry, given: Guidance | None) -> "Search":
        if given is None:
            flown = self.flown + metres
            due = (flown - FIRST_LOOK) // LOOK_EVERY > (self.flown - FIRST_LOOK) // LOOK_EVERY
            return self._replace(flown=flown, turn_left=LOOK_AROUND if due else max(self.turn_left - turn, 0.0))
        course = pose.heading + given.bearing
        if given.distance is not None:
            return Search(course)
        if self.passed:  # a bearing that no longer points at the place was a new direction, and not a goal going by
            place = pose.toward(self.north, self.east)
            contradicted = (place.distance or 0) > 4 and abs(wrap(place.bearing - given.bearing)) > math.pi / 3
            return Search(course) if contradicted else self
        if abs(wrap(course - self.course)) > math.pi / 2 and abs(wrap(given.bearing)) > math.pi / 3:
            return Search(course, 1.0, pose.north, pose.east)
        return self

    def guidance(self, pose: Odometry, given: Guidance | None) -> Guidance:
        if given is None:
            return Guidance(wrap(self.course - pose.heading))
        return pose.toward(self.north, self.east) if self.passed else given

    def unguided(self, action: Action, fastest_turn: float) -> Action:
        """The action of a drone that has no guidance, and knows of no target."""
        if self.flown > GIVE_UP_AFTER:
            return Action(status="not_found")
        return Action(yaw_rate=fastest_turn) if self.turn_left else action
