"""Which arrays each stage needs and gives. A stage can run as soon as all that it needs is there."""

from typing import NamedTuple


class Step(NamedTuple):
    needs: tuple[str, ...]
    gives: tuple[str, ...]


ANSWER = ("action", "memory", "depth")
OBSERVATION = ("image", "instruction", "guidance", "odometry", "memory")
FLOW = {
    "depth": Step(("image",), ("depth",)),
    "vision": Step(OBSERVATION, ("vision",)),
    "projector": Step(("depth", "vision"), ("tokens",)),
    "decoder": Step(("tokens", "instruction", "guidance", "odometry", "memory"), ("action", "memory")),
}
STAGES = tuple(FLOW)
