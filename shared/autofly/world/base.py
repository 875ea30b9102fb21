"""One episode in flight, in any simulator: what flyers are given, and how they are scored."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass

from autofly.arrays import Array, Floats, Picture
from autofly.control import CONTROL_PERIOD, MAX_FORWARD, Action, Guidance, Odometry
from autofly.images import Camera
from autofly.world.renderer import View

SUCCESS_DISTANCE = 5.0
SUCCESS_ANGLE = math.radians(15)
TIME_ALLOWANCE = 3.0


def time_limit(optimal_length: float) -> float:
    return TIME_ALLOWANCE * optimal_length / MAX_FORWARD


@dataclass(frozen=True)
class Task:
    scene: str
    target: str
    instruction: str
    swapped_instruction: str
    """Names one of the distractors."""
    centre: Floats
    """The target's."""
    goal: tuple[float, float]
    """The coarse goal that guidance leads to."""
    optimal_length: float
    time_limit: float
    present: bool = True
    """Whether the target is there at all."""


@dataclass(frozen=True)
class Score:
    success: bool
    """The drone was at the target and facing it, with no collision before."""
    stop_success: bool
    """The same held when it declared arrival."""
    collision: bool
    efficiency: float | None
    """The optimal path's length over the length flown until success, at most 1; None without success."""
    encounters: int | None
    """None where the simulator does not tell obstacles apart."""
    seconds: float


class World(ABC):
    solids: Array
    """The geometry that the expert plans in."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.collided = False
        self.strayed = False
        """It has left the scene. Otherwise flying round the outside would avoid every obstacle."""
        self._flown = 0.0
        self._length_at_success: float | None = None

    @property
    @abstractmethod
    def pose(self) -> Odometry:
        """The truth, for scoring and for the expert. Its time is the episode's."""

    @property
    @abstractmethod
    def odometry(self) -> Odometry: ...

    @property
    @abstractmethod
    def tilt(self) -> tuple[float, float]:
        """Roll and pitch."""

    @property
    def encounters(self) -> int | None:
        return None

    @abstractmethod
    def view(self, camera: Camera) -> View:
        """The target is owner 0. A simulator whose camera is fixed gives that one's view."""

    def picture(self, camera: Camera) -> tuple[Picture, float]:
        """The view's RGB alone, and its field."""
        return self.view(camera).rgb, camera.fov

    @abstractmethod
    def ranges(self, camera: Camera) -> Floats:
        """The true depth alone, as exactly this camera sees it."""

    @abstractmethod
    def outside(self, north: float, east: float) -> bool:
        """Whether a drone at that place has strayed."""

    @abstractmethod
    def fly(self, action: Action, seconds: float = CONTROL_PERIOD) -> None:
        """Hold an action for a time, or until a collision."""

    @property
    def guidance(self) -> Guidance:
        return self.odometry.toward(*self.task.goal)

    @property
    def target_bearing(self) -> float:
        return self.pose.toward(*self.task.centre[:2]).bearing

    @property
    def target_distance(self) -> float:
        pose = self.pose
        return math.dist(self.task.centre, (pose.north, pose.east, pose.altitude))

    @property
    def at_target(self) -> bool:
        near = self.task.present and self.target_distance <= SUCCESS_DISTANCE
        return near and abs(self.target_bearing) <= SUCCESS_ANGLE

    @property
    def out_of_time(self) -> bool:
        return self.pose.time >= self.task.time_limit

    @property
    def failed(self) -> bool:
        """Nothing that the drone does from now on can be a success."""
        return self.collided or self.strayed or self.out_of_time

    def _moved(self, metres: float) -> None:
        self._flown += metres
        if self._length_at_success is None and self.at_target and not self.failed:
            self._length_at_success = self._flown

    def score(self, declared_arrival: bool) -> Score:
        optimal, flown = self.task.optimal_length, self._length_at_success
        return Score(
            success=flown is not None,
            stop_success=declared_arrival and flown is not None and self.at_target and not self.failed,
            collision=self.collided,
            efficiency=None if flown is None else optimal / max(flown, optimal),
            encounters=self.encounters,
            seconds=self.pose.time,
        )
