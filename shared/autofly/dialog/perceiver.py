"""What a search asks of whatever looks at the map."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from autofly.arrays import Array
from autofly.dialog.geo import View
from autofly.dialog.memory import Memory

UNLIKELY = -2.3
"""A place whose prior is below this is not considered."""


class Candidate(NamedTuple):
    square: View
    evidence: float
    """The logarithm of the odds that it is the thing described."""


@dataclass(frozen=True)
class Look:
    view: View
    description: str
    memory: Memory
    prior: Callable[[Array], Array]
    """How well points fit the commander's direction, as a logarithm of at most 0."""


class Perceiver(ABC):
    """One that fails raises. It never reports a failure as nothing found."""

    thorough = False
    """Its looks are cheap and their evidence compares, so that it takes every step before any is confirmed."""

    @abstractmethod
    def search(self, look: Look) -> list[Candidate]: ...

    @abstractmethod
    def confirm(self, look: Look, candidate: Candidate) -> Candidate | None:
        """The look is centred on the candidate. Gives it with a better square, or rejects it."""
