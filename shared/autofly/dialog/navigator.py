"""Parse, Search and Confirmation, for one turn of a dialog."""

import cmath
import math
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

import numpy as np

from autofly.arrays import Array
from autofly.dialog.geo import View
from autofly.dialog.maps import Map
from autofly.dialog.memory import Memory
from autofly.dialog.parse import Parser, Turn, by_rules
from autofly.dialog.perceiver import UNLIKELY, Candidate, Look, Perceiver
from autofly.dialog.settings import FURTHEST, Settings
from autofly.errors import InputError

Status = Literal["found", "ambiguous", "not_found", "guessed"]
ALIKE = 0.4
"""Two candidates whose ranks are closer than this are put to the person."""
MOST_CONFIRMED = 3
"""At one step."""
GUESSES = {"first": (130.0, 135.0), "later": (65.0, 100.0), "in_view": (45.0, 100.0)}
"""How far people's goals lie, and how large a view of them is, on ANDH's seen validation split."""


@dataclass
class Outcome:
    turn: Turn
    path: list[View]
    """From the start to the final view."""
    status: Status = "guessed"
    """With `guessed` and `not_found`, the final view comes from the words alone."""
    candidates: list[Candidate] = field(default_factory=list)
    """The best, and any that are like it."""
    looks: list[View] = field(default_factory=list)
    rejected: list[View] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        began = time.perf_counter()
        yield
        self.seconds[stage] = self.seconds.get(stage, 0.0) + time.perf_counter() - began


def _prior(origin: complex, turn: Turn, near: float, points: Array) -> Array:
    """`near` is the size of a small place, in metres."""
    way = np.asarray(points) - origin
    away = abs(way) + 1e-6
    if turn.distance:
        prior = -0.5 * ((away - turn.distance) / (0.2 * turn.distance + near / 2)) ** 2
    else:
        prior = -away / (near * (4 if turn.bearing is None else 20))
    if turn.bearing is not None:  # with a second leg, the place lies between the first's bearing and half the turn
        fan = 0.0 if turn.onward is None else math.remainder(turn.onward - turn.bearing, math.tau) / 2
        off = abs(np.angle(way / cmath.rect(1, turn.bearing + fan / 2))) - abs(fan) / 2 - 0.2 * near / away
        prior = prior - 0.5 * (off.clip(0) / (0.9 * turn.spread)) ** 2
    return np.asarray(prior)


@dataclass(frozen=True)
class Navigator:
    ground: Map | None = None
    perceiver: Perceiver | None = None
    parser: Parser = by_rules
    settings: Settings = Settings()  # noqa: RUF009, since it is frozen

    def follow(self, start: View, text: str, earlier: Sequence[str] = ()) -> Outcome:
        return self.pursue(self.read(start, text, earlier), bool(earlier))

    def read(self, start: View, text: str, earlier: Sequence[str]) -> Outcome:
        outcome = Outcome(Turn(), [start])
        with outcome.timing("parse"):
            outcome.turn = self.parser(text, start.heading, earlier)
        if (outcome.turn.distance or 0) > FURTHEST:
            raise InputError(f"a turn may lead {FURTHEST / 1000:g} km at most")
        return outcome

    def pursue(self, outcome: Outcome, later: bool) -> Outcome:
        """Completes what `read` began. `later` is whether the turn follows others."""
        turn, start = outcome.turn, outcome.path[0]
        if turn.nearness == "here":
            outcome.path.append(start)
            return outcome
        if self.perceiver and turn.landmark:
            marks = self._search(outcome, Turn(destination=turn.landmark))
            if marks and turn.landmark_bearing is not None:
                outcome.path.append(replace(marks[0].square, heading=turn.landmark_bearing))
                outcome.rejected.append(marks[0].square)
                turn = replace(turn, bearing=turn.landmark_bearing)
            elif marks:
                turn = replace(turn, bearing=cmath.phase(marks[0].square.centre - start.centre))
        fallback = [*outcome.path, self._guess(outcome.path[-1], turn, later)]
        if self.perceiver and turn.destination:
            outcome.candidates = self._search(outcome, turn)
            outcome.status = ("not_found", "found", "ambiguous")[min(len(outcome.candidates), 2)]
        if outcome.candidates:
            outcome.path.append(outcome.candidates[0].square)
        else:
            outcome.path = fallback
        return outcome

    def _guess(self, start: View, turn: Turn, later: bool) -> View:
        settings, bearing = self.settings, start.heading if turn.bearing is None else turn.bearing
        usual = GUESSES["first" if not later else "in_view" if turn.nearness == "in_view" else "later"]
        step, side = settings.guess or (length * settings.view / Settings().view for length in usual)
        way = cmath.rect(turn.distance or step, bearing)
        if turn.onward is not None:
            way += cmath.rect(step / 3, turn.onward)
        return View(start.centre + way, side, cmath.phase(way))

    def _search(self, outcome: Outcome, turn: Turn) -> list[Candidate]:
        """Look along the bearing, or with none all around, until a candidate is confirmed. Gives the best ones."""
        assert self.ground
        assert self.perceiver
        assert turn.destination
        settings, start, memory = self.settings, outcome.path[-1], Memory(self.ground, self.settings)
        memory.rejected = outcome.rejected
        heading = start.heading if turn.bearing is None else turn.bearing
        prior = partial(_prior, start.centre, turn, settings.least_side)
        skipped = max(0.0, (turn.distance or 0) - settings.step * (settings.steps + 1) / 2)

        def ranked(candidates: list[Candidate]) -> list[tuple[float, Candidate]]:
            kept: list[tuple[float, Candidate]] = []
            for one in sorted(candidates, key=lambda one: -one.evidence - float(prior(np.array(one.square.centre)))):
                fit = float(prior(np.array(one.square.centre)))
                others = [*memory.rejected, *(other.square for _, other in kept)]
                if fit > UNLIKELY and not any(map(one.square.overlaps, others)):
                    kept.append((one.evidence + fit, one))
            return kept

        pending: list[Candidate] = []
        steps = 1 if turn.bearing is None else settings.steps
        for step in range(steps):
            ahead = 0 if turn.bearing is None else skipped + step * settings.step
            view = View(start.centre + cmath.rect(ahead, heading), settings.view, heading)
            with outcome.timing("search"):
                pending += self.perceiver.search(Look(view, turn.destination, memory, prior))
            memory.views.append(view)
            outcome.looks.append(view)
            if self.perceiver.thorough and step < steps - 1:
                continue
            confirmed = []
            for _, candidate in ranked(pending)[:MOST_CONFIRMED]:
                look = Look(replace(view, centre=candidate.square.centre), turn.destination, memory, prior)
                with outcome.timing("confirm"):
                    sure = candidate if "confirmation" in settings.without else self.perceiver.confirm(look, candidate)
                if sure:
                    confirmed.append(
                        sure._replace(square=View(sure.square.centre, max(sure.square.side, settings.least_side)))
                    )
                else:
                    memory.rejected.append(candidate.square)
            if best := ranked(confirmed):
                if step and not self.perceiver.thorough:
                    outcome.path.append(view)
                return [candidate for rank, candidate in best if rank > best[0][0] - ALIKE]
        return []
