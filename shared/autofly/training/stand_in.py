"""What SigLIP and the grounder might say of a view, drawn from the truth. They are too slow to see every flight.

Its doubts are fitted by eye to theirs on the seen scenes: far things are vague, and a mistake about a body lasts.
"""

import numpy as np

from autofly.arrays import Floats
from autofly.model.seeking import DOUBT
from autofly.training.pictures import cell_pixels
from autofly.world.renderer import View
from autofly.world.simulation import Simulation

VAGUE, CLEAR = 6.0, 32.0
"""The square root of a body's pixels."""


def _chance(logit: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-logit)))


class StandIn:
    def __init__(self, rng: np.random.Generator, world: Simulation, colour: str | None, category: str | None) -> None:
        self._rng, self._world, self._coloured = rng, world, colour is not None
        solids, objects = world.scene.solids, world.scene.objects
        bodies = int(solids["owner"].max()) + 1
        self._places = np.zeros((bodies, 3))
        self._places[solids["owner"]] = solids["centre"]
        self._places[: len(objects)] = world.scene.centres
        # Of each body: whether it is a thing, of the named kind, and of the named colour.
        self._truth = np.zeros((3, bodies), bool)
        self._truth[2] = rng.random(bodies) < 0.15
        self._truth[:, : len(objects)] = np.transpose(
            [(True, category in (None, one.category), one.colour == colour) for one in objects]
        )
        self._lasting, self._drifting = rng.normal(size=(2, 3, bodies))
        strange = rng.random() < 0.15  # a world unlike this one
        self._scenery, self._scale = -7.0 + 2.5 * strange, rng.normal(0.04, 0.3 * strange)
        self._spill = rng.uniform(0, 0.5)

    def __call__(self, view: View) -> Floats:
        """As `Seeker.cells`."""
        rng, (thing, kind, colour) = self._rng, self._truth
        fresh = rng.normal(size=(2, *self._drifting.shape))
        self._drifting = 0.9 * self._drifting + 0.44 * fresh[0]
        error = 0.75 * self._lasting + 0.55 * self._drifting + 0.35 * fresh[1]
        pixels = cell_pixels(view, len(thing))
        clarity = np.clip((np.sqrt(pixels.sum((0, 1))) - VAGUE) / (CLEAR - VAGUE), 0, 1)
        noun = np.select([kind, thing], [4.8 * clarity - 2.0, -3.1 - 0.6 * clarity], self._scenery) + 1.7 * error[0]
        agrees = _chance(np.where(colour, 1.2 + 3 * clarity, -3 - 2 * clarity) + 1.3 * error[1])
        chance = _chance(noun.clip(max=4)) * (DOUBT + (1 - DOUBT) * agrees if self._coloured else 1)
        away = np.linalg.norm(self._places - self._world.drone.position, axis=1)
        distance = np.log(away / 10) + self._scale + 0.18 * error[2]

        shown = np.flatnonzero(pixels.any((0, 1)))
        if not len(shown):
            return np.zeros((2, *pixels.shape[:2]))
        pixels = pixels[..., shown]
        cover = np.minimum(pixels / np.clip(pixels.max((0, 1)), 1, 70), 1)
        padded = np.pad(cover, ((1, 1), (1, 1), (0, 0)))
        around = np.max([padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]], 0)
        chances = np.maximum(cover, self._spill * around) * chance[shown]
        return np.stack([chances.max(2) * rng.uniform(0.8, 1, cover.shape[:2]), distance[shown][chances.argmax(2)]])
