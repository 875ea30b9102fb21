"""Parse: from a commander's turn to a direction and a destination."""

import cmath
import math
import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from autofly.dialog import destinations, directions
from autofly.errors import InputError
from autofly.observation import check_instruction

Nearness = Literal["here", "in_view", "unknown"]
UNITS = {"m": 1.0, "k": 1000.0, "f": 0.3048, "y": 0.9144}
_LENGTH = r"(\d+(?:,\d{3})*(?:[.,]\d+)?) ?(m|met(?:er|re)s?|km|kilomet(?:er|re)s?|ft|feet|yards?)\b"
_NO_DISTANCE = (
    rf"\b(?:the|an?|climb(?: to)?|descend(?: to)?|(?:altitude|height)(?: of)?) {_LENGTH}"
    rf"|{_LENGTH} (?:long|wide|tall|high|up|altitude|above)\b"
)
_UNSAID = (
    r"\b(?:don'?t|do not|never) (?:go|turn|fly|head|move)\b.*?(?:[,.;]|$|\bbut\b)"
    r"|(?:^|(?<=[.;!]))[^.;!]*[,.]? (?:sorry,? )?i meant?\b"
    r"| (?:of|from) (?:the|your) (?:current|present) (?:position|location|place)"
)
"""What is forbidden, taken back, or says nothing."""
_HERE = (
    r"\byou(?: have|'ve| are|'re)? (?:now |already |just |right |currently |directly )*(?:arrived|t?here|"
    r"(?:reached|above|over|on top of|at|on|in) (?:it\b|(?:the |your )?(?:dest|goal|target)))"
    r"|\b(?:below|under|beneath|underneath) your?\b"
)
_IN_VIEW = (
    r"^\W*yes\b|\b(?:is|it's) (?:now )?(?:in|on|within) (?:your )?(?:view|sight|field|line)|\byou can see|\b"
    r"(?:are|'re) (?:very )?(?:near|close)"
)
_TYPOGRAPHY = {
    ord(fancy): plain
    for plain, forms in {
        "'": "\u2018\u2019\u00b4",
        "\u00b0": "\u00ba\u02da",
        "-": "\u2010\u2011\u2012\u2013\u2212",
    }.items()
    for fancy in forms
}
_LANDMARK = r"((?:the|an?|that) (?:(?!\b(?:and|then|is|to|you|your|until)\b)[^.,;!?#])+)"


@dataclass(frozen=True)
class Turn:
    bearing: float | None = None
    """From north: of the first leg, or where every leg has its distance, of the whole way."""
    spread: float = math.radians(30)
    """How far off the bearing may well be."""
    onward: float | None = None
    """The last leg's bearing, where there are several."""
    distance: float | None = None
    destination: str | None = None
    landmark: str | None = None
    """Where the way is given by one: the destination lies at `landmark_bearing` from it, or else on or beyond it."""
    landmark_bearing: float | None = None
    nearness: Nearness = "unknown"


Parser = Callable[[str, float, Sequence[str]], Turn]
"""Takes a turn, the drone's heading and the earlier turns."""


def _read(text: str, heading: float) -> Turn:
    text = " ".join(unicodedata.normalize("NFKC", text.translate(_TYPOGRAPHY)).lower().split())
    text = re.sub(_UNSAID, "", text).strip()
    said, anchor, dropped = directions.mentions(text), None, set()
    for mention in [mention for mention in said if mention.kind == "compass"]:
        before, after = text[: mention.start], text[mention.end :]
        beside = re.match(rf"(?: side)? (?:of|from) {_LANDMARK}", after)
        if beside and not re.search(r"\b(?:go|fly|head|move|turn|travel) $", before):
            anchor = anchor or (beside[1].strip(), math.radians(mention.angle % 360))
            dropped.add(mention)
        elif mention != said[0] or len(said) > 1:
            named = re.match(r" ?(?!direction|and|at|to|on|in|until|then|by|from|for)[a-z]", after)
            dropped |= {mention} if named and before.endswith(("the ", "its ")) else set()  # "the north wall"
    said = [mention for mention in said if mention not in dropped]
    marked = text
    for mention in reversed(said):
        marked = f"{marked[: mention.start]} # {marked[mention.end :]}"
    marked = re.sub(r" (?=[ .,])", "", marked).strip()
    legs = [tuple(map(math.radians, leg)) for leg in directions.legs(text, said, math.degrees(heading))]
    lengths = [
        float(re.sub(r",(?=\d{3})", "", number).replace(",", ".")) * UNITS[unit[0]]
        for number, unit in re.findall(_LENGTH, re.sub(_NO_DISTANCE, "", text))
    ]
    here = re.search(_HERE, text) and not legs and not re.search(r"\b(?:once|when|until|after|if|not)\b", text)
    turn = Turn(
        distance=lengths[0] if lengths else None,
        destination=destinations.find(marked),
        nearness="here" if here else "in_view" if re.search(_IN_VIEW, text) else "unknown",
    )
    if len(legs) == len(lengths) > 1:
        metres, bearing = cmath.polar(sum(map(cmath.rect, lengths, (leg[0] for leg in legs))))
        return replace(turn, bearing=bearing % math.tau, spread=legs[0][1], distance=metres)
    if legs:
        return replace(turn, bearing=legs[0][0], spread=legs[0][1], onward=legs[-1][0] if len(legs) > 1 else None)
    if anchor:
        return replace(turn, landmark=anchor[0], landmark_bearing=anchor[1])
    via = re.search(rf"\b(?:towards?|past|beyond) {_LANDMARK}", marked)
    other = via and not (turn.destination or "").startswith(via[1].strip())
    return replace(turn, landmark=via[1].strip()) if via and other else turn


def by_rules(text: str, heading: float, earlier: Sequence[str] = ()) -> Turn:
    """A turn that names nothing, or only "the building", keeps the destination that was described before."""
    check_instruction(text)
    letters = [letter for letter in unicodedata.normalize("NFKD", text.translate(_TYPOGRAPHY)) if letter.isalpha()]
    if letters and not any(map(str.isascii, letters)):
        raise InputError("the rules read English only, as in 'go north to the red barn'")
    turn = _read(text, heading)
    named = [name for name in (turn.destination, *(_read(old, 0).destination for old in reversed(earlier))) if name]
    exact = (name for name in named if not re.fullmatch(r"(?:the |an? |that )?(?:building|place|area|structure)", name))
    return replace(turn, destination=next(exact, named[0] if named else None))
