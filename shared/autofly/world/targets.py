"""The benchmark's targets: each is a colour and a category."""

from dataclasses import dataclass, replace

import numpy as np

from autofly.world import objects, open_objects
from autofly.world.look import vary
from autofly.world.solids import Paint, Part, Vector
from autofly.world.textures import CLOUD, GRAIN

COLOURS: dict[str, Vector] = {
    "red": (0.82, 0.1, 0.1),
    "orange": (0.98, 0.52, 0.08),
    "yellow": (0.95, 0.86, 0.12),
    "green": (0.13, 0.64, 0.2),
    "blue": (0.12, 0.3, 0.86),
    "purple": (0.52, 0.17, 0.72),
    "pink": (0.98, 0.55, 0.72),
    "brown": (0.44, 0.27, 0.13),
    "white": (0.96, 0.96, 0.96),
    "grey": (0.48, 0.49, 0.5),
    "black": (0.09, 0.09, 0.1),
}
CATEGORIES = tuple(objects.SHAPES)
SHAPES = objects.SHAPES | open_objects.SHAPES


@dataclass(frozen=True)
class Target:
    colour: str
    category: str

    def __str__(self) -> str:
        return f"{self.colour} {self.category}"


def _targets(**colours: str) -> tuple[Target, ...]:
    return tuple(Target(colour, category) for category, names in colours.items() for colour in names.split())


SEEN = _targets(
    car="red blue white",
    truck="white orange",
    bus="yellow red green",
    tractor="green red",
    motorcycle="black red blue",
    boat="blue brown",
    chair="grey black yellow",
    table="brown white",
    sofa="purple grey pink",
    bed="pink blue",
    bench="green brown white",
    horse="brown black",
    dog="black white brown",
    elephant="grey pink",
    duck="yellow white purple",
    barrel="blue grey",
    cone="orange yellow green",
    tent="orange green",
    umbrella="red purple pink",
    ball="orange purple",
)
UNSEEN = _targets(
    truck="green",
    tractor="blue",
    boat="red",
    table="purple",
    bed="yellow",
    horse="white",
    elephant="orange",
    barrel="pink",
    tent="grey",
    ball="black",
)
TRAINABLE = tuple(
    target for category in CATEGORIES for colour in COLOURS if (target := Target(colour, category)) not in UNSEEN
)
"""Every pair that training may show. Distractors are drawn from these too."""
OPEN = tuple(Target(colour, category) for category in open_objects.SHAPES for colour in COLOURS)


def build(rng: np.random.Generator, target: Target) -> list[Part]:
    """One instance of a target. The unseen ones are taller or flatter than anything in training."""
    colour = vary(rng, COLOURS[target.colour], hue=0.025, brightness=0.1)
    paint = Paint(colour, int(rng.choice([CLOUD, GRAIN])), rng.uniform(0, 0.18))
    size = rng.uniform(0.88, 1.1)
    stretch = rng.choice([0.82, 1.2]) if target in UNSEEN else rng.uniform(0.9, 1.1)

    def scaled(part: Part) -> Part:
        # Only a part whose own z is upright can stretch and stay the same kind of solid.
        upright = stretch if abs(part.pitch) < 0.5 and part.roll == 0 else 1.0
        (x, y, z), (a, b, c) = part.centre, part.half
        return replace(
            part, centre=(x * size, y * size, z * size * stretch), half=(a * size, b * size, c * size * upright)
        )

    return [scaled(part) for part in SHAPES[target.category](paint)]
