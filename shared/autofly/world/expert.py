"""The teacher: a local planner that knows the true geometry, but looks only where the camera does.

A planner of the whole scene would turn for reasons that no picture shows, and could not be imitated.
"""

import math
from dataclasses import dataclass

import numpy as np

from autofly.arrays import Array, Floats
from autofly.control import CRUISE_ALTITUDE, MAX_CLIMB, MAX_FORWARD, MAX_YAW_RATE, Action, Guidance, Status, wrap
from autofly.images import Camera
from autofly.world.base import World
from autofly.world.renderer import View
from autofly.world.solids import jit, nearest, within

HEADINGS = np.radians(np.linspace(-48, 48, 25))
LEVELS = np.array([(CRUISE_ALTITUDE, 0.12, 0.0), (3.6, 0.5, 0.45), (0.95, 0.45, 0.45)])
"""Cruise, over and under: the altitude, the slope on the way to it, and the cost of choosing it."""
HORIZON = 7.0
STRIDE = 0.35
BLOCKED = 0.55
COMFORT = 2.0
"""It keeps this much room where it can: an obstacle that has left the view may still move."""
STOP_DISTANCE = 3.6
"""Any nearer, a low target would leave the bottom of the picture."""
STOP_GAP, LONG_STOP_DISTANCE = 1.3, 4.1
"""It stops short of a long target's surface, but not further from its centre than this."""
STOP_ANGLE = math.radians(9)
SIGHT = 22.0
LEAST_AREA = 0.0024
"""Of the target in the picture, in steradians near enough: 40 pixels at the focal length of `nano`."""
ORBIT = 6.0
PATIENCE = 40.0
"""Seconds of searching near the goal before it gives up."""


@jit
def _probe(solids: Array, pose: tuple[float, float, float, float], horizon: float) -> tuple[Floats, Floats]:
    """For each level and heading: how far the way is free, and how much it is crowded."""
    north, east, altitude, heading = pose
    free = np.full((len(LEVELS), len(HEADINGS)), horizon)
    crowding = np.zeros_like(free)
    here = nearest(solids, north, east, altitude, COMFORT)[0]
    for level in range(len(LEVELS)):
        rise, slope = LEVELS[level, 0] - altitude, LEVELS[level, 1]
        for index in range(len(HEADINGS)):
            cos, sin = math.cos(heading + HEADINGS[index]), math.sin(heading + HEADINGS[index])
            for flown in np.arange(STRIDE, horizon, STRIDE):
                up = altitude + min(max(rise, -slope * flown), slope * flown)
                room = nearest(solids, north + flown * cos, east + flown * sin, up, COMFORT)[0]
                if room < min(BLOCKED, here - 0.01):  # from too close, any way that leads off is free
                    free[level, index] = flown - STRIDE
                    break
                crowding[level, index] = max(crowding[level, index], (COMFORT - room) ** 2 * (1 - flown / 10))
    return free, crowding


def sighting(world: World, view: View) -> Guidance | None:
    """Where the target is, if enough of it shows to be recognised."""
    target = world.pose.toward(*world.task.centre[:2])
    assert target.distance is not None
    shows = target.distance < SIGHT and np.count_nonzero(view.owners == 0) >= LEAST_AREA * view.camera.focal**2
    return target if shows else None


@dataclass(frozen=True)
class Advice:
    action: Action
    free: Floats
    """Metres of free flight, by level and heading."""
    symmetric: bool
    """Whether the mirrored scene would get the mirrored action. Searching always circles clockwise."""


def _search(guidance: Guidance | None) -> tuple[float, bool]:
    """The bearing to fly while the target is not known: to the goal, then round it."""
    if guidance is None:
        return 0.0, True
    if guidance.distance is None or guidance.distance > 2 * ORBIT:
        return guidance.bearing, True
    return wrap(guidance.bearing - float(np.interp(guidance.distance, [0, ORBIT, 2 * ORBIT], [2.4, 1.5, 0]))), False


def _way_left(world: World) -> float:
    pose, distance = world.pose, world.target_distance
    gap = math.inf
    if distance < HORIZON:
        gap = nearest(world.solids[world.solids["owner"] == 0], pose.north, pose.east, pose.altitude, HORIZON)[0]
    return max(distance - LONG_STOP_DISTANCE, min(distance - STOP_DISTANCE, gap - STOP_GAP))


def advise(
    world: World, guidance: Guidance | None, seen: bool, remembered: bool, turning: float, searched: float
) -> Advice:
    """The next action. `turning` is the recent yaw rate: keeping to it stops the drone dithering in front of a wall."""
    pose = world.pose
    status: Status = "target_seen" if seen else "searching"
    if seen or remembered:
        aim, symmetric, left = world.target_bearing, True, _way_left(world)
    else:
        (aim, symmetric), left = _search(guidance), math.inf

    horizon = min(HORIZON, max(left, 0) + 0.4)
    near = within(world.solids, pose.north, pose.east, pose.altitude, HORIZON + COMFORT)
    state = (pose.north, pose.east, pose.altitude, pose.heading)
    free, crowding = _probe(near, state, horizon)
    leaves = np.array([world.outside(*pose.point_at(turn, min(horizon, 4.0))) for turn in HEADINGS.tolist()])
    cost = (
        abs(HEADINGS - aim)
        + 0.3 * abs(HEADINGS)
        - 0.3 * turning * HEADINGS
        + 1.25 * crowding
        + np.where(free < horizon, 1 + 4 * (1 - free / horizon), 0)
        + LEVELS[:, 2:]
        + 1.5 * leaves  # the open ground beside a scene would otherwise tempt it
    )
    level, index = np.unravel_index(cost.argmin(), cost.shape)
    turn = float(HEADINGS[index])
    # Slow down for what the drone would hit on its way round to the chosen heading, and for a sharp turn.
    ahead, middle = free[level], len(HEADINGS) // 2
    room = min(ahead[middle], ahead[(middle + index) // 2], ahead[index])
    forward = float(np.interp(room, [0.5, 3.5], [0, MAX_FORWARD])) if room < horizon else MAX_FORWARD
    forward *= float(np.interp(abs(turn), [0.25, 0.84], [1, 0.55]) * np.interp(abs(aim), [1.3, 2.2], [1, 0.2]))
    if ahead[index] < min(1.2, horizon):  # nothing in view is free
        forward, turn = 0.0, math.copysign(1, turning if abs(turning) > 0.1 else aim)
    if left < 1.5:
        forward = min(forward, max(0.5 + left, 0) * float(np.interp(abs(aim), [0.4, 1.0], [1, 0.2])))
    if left < 0:
        forward, turn = 0.0, aim
        status = "arrived" if seen and abs(aim) < STOP_ANGLE else status
    if not (seen or remembered) and searched > PATIENCE:
        status = "not_found"
    altitude, slope, _ = LEVELS[level]
    fastest = MAX_CLIMB if level else slope * MAX_FORWARD
    climb = float(np.clip((1.5 if level else 0.6) * (altitude - pose.altitude), -fastest, fastest))
    action = Action(forward, min(max(1.8 * turn, -MAX_YAW_RATE), MAX_YAW_RATE), climb, status)
    return Advice(action, free if horizon == HORIZON else _probe(near, state, HORIZON)[0], symmetric)


class Expert:
    """The teacher through one episode, with a memory that never errs. Called, it flies by itself."""

    CAMERA = Camera(128, 72)

    def __init__(self) -> None:
        self._remembered, self._turning, self._searched, self._time = False, 0.0, 0.0, 0.0

    def advise(self, world: World, view: View) -> Advice:
        seen, guidance, now = sighting(world, view) is not None, world.guidance, world.pose.time
        self._remembered |= seen
        self._searched += (now - self._time) * ((guidance.distance or 0) < 2 * ORBIT)
        advice = advise(world, guidance, seen, self._remembered, self._turning, self._searched)
        self._turning, self._time = self._turning + (advice.action.yaw_rate - self._turning) * 0.4, now
        return advice

    def __call__(self, world: World) -> Action:
        return self.advise(world, world.view(self.CAMERA)).action
