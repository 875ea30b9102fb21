"""What the pilot needs of a vehicle."""

from dataclasses import dataclass, replace

from autofly.control import Action, Odometry
from autofly.flight.height import Height
from autofly.flight.jumps import EstimatorJump

CONFIRM_SECONDS = 2.5
"""How long a request for control stands."""


@dataclass(frozen=True)
class State:
    odometry: Odometry
    """Its time is the earliest at which it can have been received, on this machine's monotonic clock."""
    fix: tuple[float, float] | None = None
    """Latitude and longitude, in degrees."""
    collided: bool = False
    """Once true, it stays true."""
    velocity: tuple[float, float] = (0.0, 0.0)
    """North and east, in m/s."""
    height: Height | None = None
    """None if `odometry.altitude` is the height above the ground, as in a simulator."""
    last_jump: EstimatorJump | None = None

    @property
    def policy_odometry(self) -> Odometry:
        """The odometry with the height above the ground as its altitude."""
        return replace(self.odometry, altitude=self.height.above_ground) if self.height else self.odometry


class Vehicle:
    """By itself it is `--vehicle none`: no odometry, and never commanded. Only `prepare` and `close` block for long."""

    real = False
    """A real aircraft is commanded only on its operator's word, and does not resume by itself after a long fault."""
    state: State | None = None
    in_control = False
    """Whether it follows our setpoints. Once lost, control comes back only through `request_control`."""
    takeover: str | None = None
    """Describes the latest intervention by a person or a failsafe. No setpoint is sent until `go` clears it."""

    def prepare(self) -> None:
        """A simulated vehicle takes off. A real one is left to its operator."""

    def watch(self) -> None:
        """In place of `prepare`, where a person flies. A simulated vehicle then reports what it hits."""

    def objection(self) -> str | None:
        """Why it cannot be commanded now."""
        return "there is no vehicle"

    def mode_is_current(self) -> bool:
        """Whether the mode was heard just now. If not, a person or a failsafe may have taken over unseen."""
        return False

    def request_control(self) -> None: ...

    def hold(self) -> None:
        """Ask the autopilot to hold its position by itself."""

    def send(self, setpoint: Action) -> None: ...

    def close(self) -> None: ...
