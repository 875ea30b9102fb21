"""Name an object, and a drone flies to it through obstacles from one RGB camera."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from autofly.control import Action, Guidance, Odometry
from autofly.errors import AutoFlyError

if TYPE_CHECKING:
    from autofly.client import Client
    from autofly.policy import Policy

__all__ = ["Action", "AutoFlyError", "Client", "Guidance", "Odometry", "Policy"]


def __getattr__(name: str) -> Any:
    # Each needs libraries that the other's users may not have.
    if name in ("Client", "Policy"):
        return getattr(import_module(f"autofly.{name.lower()}"), name)
    raise AttributeError(f"module 'autofly' has no attribute {name!r}")
