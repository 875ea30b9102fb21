"""From a located place to a mission. It needs only the base install, as the aircraft has."""

import json
import math
import re
from pathlib import Path

import msgspec

from autofly.errors import InputError
from autofly.instructions import FOLLOW_GUIDANCE, classify_instruction
from autofly.model.memory import SEARCH_RADIUS
from autofly.model.naming import COLOUR_WORDS
from autofly.wire import Card, Destination
from autofly.world.language import CATEGORY_WORDS

CLEARANCE = 5.0
LARGEST_THING = 10.0
"""Metres. What is larger is a place, and a drone that flew up to it would see only a wall."""
_LOOKS = "the|an?|that|big|small|large|little|light|dark|bright|parked|colou?r|colou?red|painted"
_WHERE = "with|next to|near|by|beside|behind|past|beyond|in|on|at|between|under|opposite|parked"


def read(file: Path, pick: str | None) -> Destination:
    """From `autofly dialog`'s GeoJSON. A place that was not confirmed there must be picked by its letter."""
    try:
        features = [feature["properties"] for feature in json.loads(file.read_bytes())["features"]]
        places = {one["label"]: one for one in features if one.get("role") == "destination"}
        status, chosen = places["A"]["status"], places.get((pick or "A").upper())
        if chosen and (pick or status == "confirmed"):
            return msgspec.convert(chosen, Destination)
    except (ValueError, LookupError, TypeError, AttributeError):
        raise InputError(f"{file} is not a result of `autofly dialog`") from None
    raise InputError(
        f"the search in {file} ended as {status}; look at its picture, and confirm with --pick {' or '.join(places)}"
    )


def mission(destination: Destination, card: Card) -> tuple[str, float | None]:
    """The instruction, and the stand-off where the policy cannot recognise the thing from the air.

    Only words for looks may come before the noun: a river bed is no bed. Nor is a car park a car.
    """
    instruction = f"fly to {destination.description or ''}"
    has_target = classify_instruction(instruction) == "target"
    if has_target and card.open_vocabulary and destination.side <= LARGEST_THING:
        return instruction, None
    looks = "|".join([_LOOKS, *(word for words in COLOUR_WORDS.values() for word in words)])
    nouns = "|".join(
        re.escape(name) for category in card.categories for name in CATEGORY_WORDS.get(category, [category])
    )
    pattern = rf"(?:(?:{looks}) )*(?:{nouns})(?:\W*$|,| (?:{_WHERE})\b)"
    if has_target and nouns and re.match(pattern, (destination.description or "").lower()):
        return instruction, None
    reach = destination.side / math.sqrt(2) + CLEARANCE if destination.description else 0.0
    return FOLLOW_GUIDANCE, max(reach, SEARCH_RADIUS)
