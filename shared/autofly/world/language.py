"""Instructions as people type them: many frames, verbs and synonyms around a colour and a category."""

import re
from collections.abc import Sequence

import numpy as np

from autofly.model.naming import ANYTHING, COLOUR_WORDS


def _list(text: str) -> list[str]:
    return [phrase.strip() for phrase in text.split(",")]


CATEGORY_WORDS = {
    "car": _list("car, automobile, sedan, hatchback, saloon, auto, sports car, motorcar, suv, coupe, taxi"),
    "truck": _list("truck, lorry, van, delivery truck, pickup, pickup truck, box truck"),
    "bus": _list("bus, coach, minibus, school bus, shuttle"),
    "tractor": _list("tractor, farm tractor"),
    "motorcycle": _list("motorcycle, motorbike, bike, moped, scooter, motor bike"),
    "boat": _list("boat, sailboat, yacht, ship, dinghy, sailing boat, vessel"),
    "chair": _list("chair, seat, dining chair, stool"),
    "table": _list("table, desk, dining table"),
    "sofa": _list("sofa, couch, settee, loveseat"),
    "bed": _list("bed, double bed, mattress, cot"),
    "bench": _list("bench, park bench, garden bench"),
    "horse": _list("horse, pony, stallion, mare"),
    "dog": _list("dog, puppy, hound, pup, doggy"),
    "elephant": _list("elephant, baby elephant"),
    "duck": _list("duck, rubber duck, duckling, bird, ducky"),
    "barrel": _list("barrel, drum, oil drum, keg, cask, oil barrel"),
    "cone": _list("cone, traffic cone, road cone, safety cone"),
    "tent": _list("tent, camping tent"),
    "umbrella": _list("umbrella, parasol, sunshade, beach umbrella, brolly"),
    "ball": _list("ball, sphere, beach ball, globe, orb"),
}
UNKNOWN = "qqq"
"""Stands for any word that the vocabulary lacks. The sentences use it where people put words that we cannot list."""

PHRASES = {
    "go": _list(
        "fly to, go to, fly to, go to, head to, head for, head towards, head toward, move to, move towards, "
        "navigate to, get to, reach, find, approach, locate, look for, search for, seek, fly toward, fly towards, "
        "go toward, go towards, fly over to, go over to, make your way to, make for, proceed to, advance to, "
        "travel to, take me to, bring me to, take the drone to, get close to, get near, fly up to, stop at, stop by, "
        "stop in front of, hover near, hover by, inspect, visit, check out, go find, find and approach, aim for, "
        "steer toward, drive to, come to, go and look at, find a way to, track down, show me, guide us to, ? to, ?"
    ),
    "avoid": _list(
        "avoid, dodge, steer clear of, keep away from, stay clear of, watch out for, mind, go around, fly around, "
        "go through, weave through, fly through, get past, fly past, pass, do not hit, don't hit, don't crash into, "
        "skirt, ignore, move forward and avoid, go through and avoid, fly between, fly over, go under, cross"
    ),
    "avoiding": _list(
        "avoiding, while avoiding, without hitting, without touching, and avoid, but avoid, but mind, dodging, past, "
        "behind, beyond, through, between, near, next to, beside, and watch out for, keeping clear of, among, by, "
        "on the other side of, and don't hit, while steering around, without crashing into, while ?"
    ),
    "obstacles": _list(
        "trees, tree, pillars, pillar, columns, poles, boxes, crates, stacked boxes, walls, wall, rocks, boulders, "
        "buildings, building, houses, bushes, hedge, forest, woods, obstacles, obstacles, forest obstacles, "
        "stacked obstacles, cylinders, fence, barriers, trees and rocks, walls or other obstacles, clutter, field, "
        "pillars and other obstacles, ?, ? obstacles"
    ),
    "before": _list(
        "please, now, ok, okay, drone, hey, hey drone, can you, could you, could you please, would you, "
        "i want you to, i need you to, i'd like you to, let's, carefully, quickly, slowly, take off and, "
        "move forward and, go ahead and, try to, just, your task is to, the mission is to, kindly, next, ?, ? ?"
    ),
    "after": _list(
        "please, now, thanks, thank you, and stop, and hover, and stop there, and wait, then stop, over there, ahead, "
        "up ahead, for me, safely, quickly, carefully, at the far end, at the edge of the field, in the distance, "
        "as fast as you can, without crashing, and hold position, in front of you, on the left, on the right, "
        "and stop in front of it, and face it, right now, if you can, parked there, ?, ? ?, at the ?, and ? it"
    ),
    "size": _list("big, small, large, little, bright, dark, light, old, tall, parked, shiny, nearest, wooden, ?"),
    "not": _list("not, and not, but not, rather than, instead of"),
    "skip": _list("ignore, skip, forget, don't go to, do not fly to, not, ?, ? ?"),
    "and": _list("and, then, and then, to, and, but, ? and"),
    "that": _list("that is, that's, which is, in, painted, coloured, colored, that is painted"),
}
FRAMES = {
    "{go} {target}": 10,
    "{target}": 1,
    "{avoid} {hazard} {and} {go} {target}": 4,
    "{go} {target} {avoiding} {hazard}": 4,
    "{avoiding} {hazard} {go} {target}": 0.5,
    "{go} {target} {not} {other}": 0.8,
    "{skip} {other} {and} {go} {target}": 0.8,
    "{avoid} {other} {and} {go} {target}": 0.5,
    "{go} {target} {avoiding} {other}": 0.5,
    "your target is {target}": 0.15,
    "the goal is {target}": 0.15,
    "destination {target}": 0.1,
    "where is {target}": 0.15,
    "{target} is your destination": 0.2,
    "there is {target} ahead {go} it": 0.3,
    "do you see {target} {go} it": 0.2,
}


def _pick[T](rng: np.random.Generator, options: Sequence[T]) -> T:
    return options[int(rng.integers(len(options)))]


def _name(rng: np.random.Generator, size: str, colour: str | None, category: str | None) -> str:
    """A noun phrase."""

    def word(words: list[str]) -> str:
        return words[0] if rng.random() < 0.5 else _pick(rng, words)

    noun = _pick(rng, ANYTHING) if category is None else word(CATEGORY_WORDS.get(category, [category]))
    shade = word(COLOUR_WORDS[colour]) if colour else ""
    article = _pick(rng, ["the"] * 8 + ["a", "that", "my", ""])
    size = size if rng.random() < 0.12 else ""
    if shade and rng.random() < 0.08:
        return f"{article} {size} {noun} {_pick(rng, PHRASES['that'])} {shade}"
    if shade and rng.random() < 0.04:
        shade += _pick(rng, [" coloured", " colored", " painted"])
    return f"{article} {size} {shade} {noun}"


def asking_for(rng: np.random.Generator, phrases: Sequence[str]) -> str:
    """A plain sentence around one of a user's own names for a target. One that is such a sentence stays as it is."""
    verbs = [f"{verb} " for verb in PHRASES["go"] if "?" not in verb]
    verb, phrase = _pick(rng, verbs), _pick(rng, phrases)
    return phrase if phrase.lower().startswith(tuple(verbs)) else verb + phrase


def instruction(rng: np.random.Generator, colour: str | None, category: str | None, unknown_words: bool = False) -> str:
    """A sentence that asks for an object, by its colour, its category or both."""
    weights = np.array(list(FRAMES.values()))
    frame = list(FRAMES)[rng.choice(len(FRAMES), p=weights / weights.sum())]
    frame = ("{before} " if rng.random() < 0.2 else "") + frame + (" {after}" if rng.random() < 0.2 else "")
    other_colour = _pick(rng, [name for name in COLOUR_WORDS if name != colour])
    other_category = _pick(rng, [name for name in CATEGORY_WORDS if name != category])
    others: list[tuple[str | None, str | None]] = [(other_colour, other_category)]
    if colour and category:
        others += [(other_colour, category), (colour, other_category), (other_colour, None), (None, other_category)]
    tint = _pick(rng, list(COLOUR_WORDS)) if rng.random() < 0.2 else ""
    fields = {
        field: _pick(rng, [phrase for phrase in phrases if unknown_words or "?" not in phrase])
        for field, phrases in PHRASES.items()
    }
    text = frame.format(
        **fields,
        target=_name(rng, fields["size"], colour, category),
        other=_name(rng, fields["size"], *_pick(rng, others)),
        hazard=f"{_pick(rng, ['the', 'the', 'the', 'all the', 'those', 'any', ''])} {tint} {fields['obstacles']}",
    )
    words = text.replace("?", UNKNOWN).split()
    readable = words if set(words) != {UNKNOWN} else ["the", *words]  # a checkpoint refuses unknown words alone
    return re.sub(r"\ba (?=[aeiou])", "an ", " ".join(readable))
