"""What differs between PX4 and ArduPilot: flight modes, telemetry streams, and the parameters that must be safe."""

import struct
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from pymavlink.dialects.v20 import common as mav

MAX_SETPOINT_TIMEOUT_SECONDS = 1.0
ABSENT_AFTER_REPLIES = 4
"""A parameter that is unanswered after this many replies for another one does not exist in that firmware version."""

COMMON_STREAM_RATES = {"LOCAL_POSITION_NED": 20, "ATTITUDE": 20, "GLOBAL_POSITION_INT": 10, "DISTANCE_SENSOR": 10}


@dataclass(frozen=True)
class ParameterRule:
    name: str
    is_safe: Callable[[float], bool]
    error_message: str
    """A format string with the fields `name` and `value`."""


def _create_timeout_rule(name: str) -> ParameterRule:
    return ParameterRule(
        name,
        lambda seconds: seconds <= MAX_SETPOINT_TIMEOUT_SECONDS,
        f"a lost setpoint would live for {{value:g}} s; set {{name}} to {MAX_SETPOINT_TIMEOUT_SECONDS:g} or less",
    )


@dataclass(frozen=True)
class Firmware:
    enter: tuple[int, int]
    hold: tuple[int, int]
    """Parameters 2 and 3 of DO_SET_MODE: Offboard and Hold, or Guided and Brake."""
    mode_shift: int
    """Where the main mode lies in a heartbeat's custom mode."""
    recovery_modes: Mapping[int, str]
    """The custom modes that return or land, by their names."""
    manual_mode_name: str
    stream_rates: Mapping[str, float]
    """The requested rate of each message type, in Hz."""
    parameter_rules: tuple[ParameterRule, ...]
    """The first is the setpoint timeout, which every version has."""
    packs_integers: bool = False
    """Whether PARAM_VALUE carries an integer's bytes in its float field, instead of its value."""

    def is_commanding_mode(self, heartbeat: Any) -> bool:
        is_armed = heartbeat.base_mode & mav.MAV_MODE_FLAG_SAFETY_ARMED
        return bool(is_armed and heartbeat.custom_mode >> self.mode_shift & 0xFF == self.enter[0])


PX4 = Firmware(
    enter=(6, 0),
    hold=(4, 3),
    mode_shift=16,
    recovery_modes={4 << 16 | 5 << 24: "Return", 4 << 16 | 6 << 24: "Land", 4 << 16 | 9 << 24: "Precision Land"},
    manual_mode_name="Position",
    stream_rates={**COMMON_STREAM_RATES, "EXTENDED_SYS_STATE": 2, "ALTITUDE": 5},
    parameter_rules=(
        _create_timeout_rule("COM_OF_LOSS_T"),
        ParameterRule(
            "COM_OBL_RC_ACT",
            lambda action: action in (0, 1, 3, 4, 5),  # the others are Stabilized, Terminate and Disarm
            "{name} is {value:g}, so the aircraft could fall if setpoints stop; set it to 0 (Position) or 5 (Hold)",
        ),
        ParameterRule("MAV_FWDEXTSP", bool, "{name} is {value:g}, so PX4 discards setpoints; set it to 1"),
    ),
    packs_integers=True,
)
ARDUPILOT = Firmware(
    enter=(4, 0),
    hold=(17, 0),
    mode_shift=0,
    recovery_modes={6: "RTL", 9: "Land", 21: "Smart RTL", 27: "Auto RTL"},
    manual_mode_name="Loiter",
    stream_rates={
        **COMMON_STREAM_RATES,
        "EXTENDED_SYS_STATE": 2,
        "HEARTBEAT": 10,
        "TERRAIN_REPORT": 2,
        "POSITION_TARGET_LOCAL_NED": 50,
    },
    parameter_rules=(_create_timeout_rule("GUID_TIMEOUT"),),
)
FIRMWARES = {"px4": PX4, "ardupilot": ARDUPILOT}
FIRMWARE_NAMES = {mav.MAV_AUTOPILOT_PX4: "px4", mav.MAV_AUTOPILOT_ARDUPILOTMEGA: "ardupilot"}


class ParameterMonitor:
    """Checks the latest value of each parameter against the firmware's rules."""

    def __init__(self, firmware: Firmware) -> None:
        self._firmware = firmware
        self._values: dict[str, float] = {}
        self._reply_counts: Counter[str] = Counter()

    def handle_value(self, message: Any) -> None:
        value = message.param_value
        if self._firmware.packs_integers and message.param_type == mav.MAV_PARAM_TYPE_INT32:
            (value,) = struct.unpack("<i", struct.pack("<f", value))
        self._values[message.param_id] = value
        self._reply_counts[message.param_id] += 1

    def get_pending_names(self) -> list[str]:
        """Return the parameters whose values are still expected."""
        names = [rule.name for rule in self._firmware.parameter_rules]
        if self._reply_counts[names[0]] >= ABSENT_AFTER_REPLIES:
            return []
        return [name for name in names if name not in self._values]

    def find_violation(self) -> str | None:
        if pending_names := self.get_pending_names():
            return f"the autopilot has not reported the parameter {pending_names[0]}"
        for rule in self._firmware.parameter_rules:
            value = self._values.get(rule.name)
            if value is not None and not rule.is_safe(value):
                return rule.error_message.format(name=rule.name, value=value)
        return None
