"""What `Policy` and `Client` have in common: a mission's state, and the calls that fly it."""

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np

from autofly import images, observation
from autofly.arrays import Arrays, Floats, Picture
from autofly.control import HOVER, Action, Guidance, Odometry
from autofly.instructions import parse_instruction
from autofly.wire import Card


@dataclass(frozen=True)
class Decision:
    """The answer to one frame."""

    frame: int
    captured: float
    """As given to `submit`."""
    action: Action
    depth: Floats
    """The pseudo-depth: 0 for the sky, towards 1 for what is near."""
    stage_seconds: dict[str, float]
    card: Card
    """Of the checkpoint that decided."""


class BasePolicy(ABC):
    """One drone's policy. It is not safe to share between threads."""

    def __init__(self) -> None:
        self._mission = self._frame = 0
        self._instruction: str | None = None
        self._is_stopped = False
        self._memory: Floats = np.zeros(0)

    def act(
        self,
        rgb: Picture,
        instruction: str,
        guidance: Guidance | None = None,
        *,
        odometry: Odometry | None = None,
        fov: float | None = None,
    ) -> Action:
        """The action for one frame. A new instruction starts a new mission, and a stop command gives zero velocity.

        Without `odometry`, the drone is taken to fly as it is told, with one call every 0.2 s. `fov` is the picture's
        horizontal field of view in radians, by default the checkpoint's.
        """
        self._set_instruction(instruction)
        if self._is_stopped:  # a stop must not depend on the model or the server
            return HOVER
        return self._decide(partial(self.submit, rgb, instruction, guidance, odometry=odometry, fov=fov)).action

    def submit(
        self,
        rgb: Picture,
        instruction: str,
        guidance: Guidance | None = None,
        *,
        odometry: Odometry | None = None,
        fov: float | None = None,
        captured: float = 0.0,
    ) -> int:
        """Start on a frame and give its id; `poll` gives the decision. `rgb` may be reused at once."""
        arrays = observation.pack(self._set_instruction(instruction), guidance, odometry)
        arrays["image"] = images.fit(rgb, self.card.camera, fov)
        self._frame += 1
        self._start(arrays | {"memory": self._memory}, captured)
        return self._frame

    def check(self, instruction: str) -> float:
        """Raise if the checkpoint cannot read the instruction, or cannot be reached. It starts a new mission.

        Gives the age in seconds that a command would reach before the next one came, with one frame in flight.
        """
        self.reset()
        started = time.monotonic()
        self._decide(partial(self.submit, np.zeros((1, 1, 3), np.uint8), instruction))
        self.reset()
        return 2 * (time.monotonic() - started)

    def reset(self) -> None:
        """Start a new mission. Answers to earlier frames are dropped."""
        self._mission += 1
        self._memory = np.zeros(0)

    def _set_instruction(self, instruction: str) -> str:
        """Validate `instruction`, start a new mission if it has changed, and return the text for the model."""
        observation.check_instruction(instruction)
        parsed = parse_instruction(instruction)
        if instruction != self._instruction:
            self.reset()
            self._instruction = instruction
            self._is_stopped = parsed.kind == "stop"
        return parsed.model_text

    def _accept(self, frame: int, captured: float, arrays: Arrays, seconds: dict[str, float], card: Card) -> Decision:
        self._memory = arrays["memory"]
        action = HOVER if self._is_stopped else observation.unpack_action(arrays["action"])
        return Decision(frame, captured, action, arrays["depth"], seconds, card)

    @property
    @abstractmethod
    def card(self) -> Card:
        """Which checkpoint decides, and the camera that it was trained with."""

    @property
    @abstractmethod
    def pending(self) -> int:
        """How many frames are yet to be answered."""

    @abstractmethod
    def poll(self, timeout: float = 0.0) -> Decision | None:
        """The next decision, if one comes within `timeout` seconds. It is never older than the one before."""

    @abstractmethod
    def _start(self, arrays: Arrays, captured: float) -> None: ...

    @abstractmethod
    def _decide(self, submit: Callable[[], int]) -> Decision:
        """Submit a frame, and wait for its decision."""

    @abstractmethod
    def close(self) -> None: ...

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
