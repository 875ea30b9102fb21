"""A caller's arguments as the arrays that stages take, and the action back again."""

import numpy as np

from autofly.arrays import Array, Arrays
from autofly.control import STATUSES, Action, Guidance, Odometry
from autofly.errors import InputError, WireError

MAX_INSTRUCTION = 1000


def check_instruction(instruction: str) -> None:
    if not isinstance(instruction, str) or not any(map(str.isalnum, instruction)):
        raise InputError("the instruction is empty; name the object, as in 'fly to the red car'")
    if len(instruction) > MAX_INSTRUCTION:
        raise InputError(f"the instruction has {len(instruction)} characters; the limit is {MAX_INSTRUCTION}")


def pack(instruction: str, guidance: Guidance | None, odometry: Odometry | None) -> Arrays:
    """What is not known is left out, so that an array may be short or empty."""
    check_instruction(instruction)
    return {
        "instruction": np.frombuffer(instruction.encode(errors="replace"), np.uint8),
        "guidance": np.array(
            [value for value in vars(guidance).values() if value is not None] if guidance else [], float
        ),
        "odometry": np.array([*vars(odometry).values()] if odometry else [], float),
    }


def unpack(arrays: Arrays) -> tuple[str, Guidance | None, Odometry | None]:
    instruction, guidance, odometry = (arrays[name] for name in ("instruction", "guidance", "odometry"))
    if guidance.shape not in ((0,), (1,), (2,)) or odometry.shape not in ((0,), (5,)):
        raise WireError("guidance is at most two numbers, and odometry is five or none")
    try:
        check_instruction(text := instruction.tobytes().decode())
    except UnicodeDecodeError:
        raise WireError("the instruction is not UTF-8") from None
    told, pose = guidance.tolist(), odometry.tolist()
    return text, Guidance(*told) if told else None, Odometry(*pose) if pose else None


def pack_action(action: Action) -> Array:
    return np.array([action.forward, action.yaw_rate, action.climb, STATUSES.index(action.status)], float)


def unpack_action(array: Array) -> Action:
    if array.shape != (4,) or array[3] not in range(len(STATUSES)):
        raise WireError("an action is three rates and the number of a status")
    forward, yaw_rate, climb, status = array.tolist()
    return Action(forward, yaw_rate, climb, STATUSES[int(status)])
