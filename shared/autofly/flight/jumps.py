"""Detects discontinuities in an autopilot's estimate: changes that its own velocities do not explain.

An estimator resets its state for a large sensor error, and blends a smaller one in over a few seconds. Both are jumps.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from autofly.arrays import Floats

BLEND_WINDOW_SECONDS = 1.0
MAX_SAMPLE_GAP_SECONDS = 0.3


@dataclass(frozen=True)
class EstimatorJump:
    timestamp: float
    description: str


@dataclass(frozen=True)
class JumpTolerance:
    """In the unit of the monitored quantity."""

    step: float
    """The largest unexplained change between two samples."""
    rate: float
    """Added to `step` for each second between the samples, because the velocity in between is unknown."""
    blended: float
    """The largest sum of unexplained changes over about `BLEND_WINDOW_SECONDS`."""
    is_angle: bool = False


POSITION_TOLERANCE = JumpTolerance(step=1.0, rate=3.0, blended=1.0)
ALTITUDE_TOLERANCE = JumpTolerance(step=0.4, rate=1.5, blended=0.3)
HEADING_TOLERANCE = JumpTolerance(step=math.radians(10), rate=1.5, blended=math.radians(15), is_angle=True)


class JumpDetector:
    """Monitors one scalar or vector quantity."""

    def __init__(self, tolerance: JumpTolerance) -> None:
        self._tolerance = tolerance
        self._previous: tuple[float, Floats, Floats] | None = None
        self._residual_sum: Floats = np.zeros(())
        self.offset: Floats = np.zeros(())
        """The sum of all jumps. Subtracting it from a sample gives a continuous signal."""

    def detect_jump(self, timestamp: float, value: Sequence[float], rate: Sequence[float]) -> float | None:
        """Add a sample, and return the magnitude of the jump since the previous one, if there was one."""
        previous, current = self._previous, (timestamp, np.array(value), np.array(rate))
        self._previous = current
        if previous is None:
            return None
        elapsed = max(timestamp - previous[0], 0.0)
        residual = current[1] - previous[1] - elapsed * (current[2] + previous[2]) / 2
        if self._tolerance.is_angle:
            residual = (residual + math.pi) % math.tau - math.pi
        if math.hypot(*residual) <= self._tolerance.step + self._tolerance.rate * elapsed:
            # The sum is meaningless across a gap in the samples, or if the rate is not reported.
            is_reliable = elapsed < MAX_SAMPLE_GAP_SECONDS and any(rate)
            residual = self._residual_sum * math.exp(-elapsed / BLEND_WINDOW_SECONDS) + residual * is_reliable
            if math.hypot(*residual) <= self._tolerance.blended:
                self._residual_sum = residual
                return None
        self._residual_sum = np.zeros(())
        self.offset = self.offset + residual
        return math.hypot(*residual)
