"""The directions in a commander's words, as people type them."""

import math
import re
from collections.abc import Iterator
from typing import NamedTuple

NUMBERS = "one two three four five six seven eight nine ten eleven twelve".split()  # noqa: SIM905
_HOUR = rf"(?<![\d.])(?P<hour>[01]?\d(?!\d)|\b(?:{'|'.join(NUMBERS)}))"
_OCLOCK = r"[\s'\"`.-]*(?:[o0][\s'\".-]*)?(?:c[lo]{1,3}c?k+\w*|cloc\w*)|\s*'?\s*o\b'?| ?(?:hours?|hrs?|[ap]m)\b"
_POINT = r"(?:north|south|east|west)"
_SIDE = r"(?:left|right)"
_MOVE = r"(?:turn\w*|go\w*|move|moving|head\w*|fly\w*|rotate|veer|bear|proceed|continue|travel|take|make|steer|shift)"
_FILLER = (
    r"(?:to|towards?|into|in|on|at|the|your|a|an|just|immediate|more|little|bit|slight\w*|sharp\w*|hard|straight"
    r"|direct\w*)"
)
PATTERNS = {
    "clock": rf"(?P<half>half past )?{_HOUR}(?:(?:[:.](?P<minute>[0-5]\d)|(?P<thirty>[ -]thirty))"
    rf"(?:{_OCLOCK})?(?! ?(?:k?m|kilo|f[et]|yard))"
    rf"|{_OCLOCK}|(?(half)|(?!))|(?:(?<=your \d)|(?<=your \d\d)|(?<=your six))(?= *(?:[.,-]|$|and|direction"
    rf"|position)))",
    "degrees": rf"(?:(?P<before>{_SIDE}|(?:anti|counter)?-?clockwise|heading|bearing|course) (?:\w+ ){{0,2}}?)?"
    rf"(?P<degrees>-?\d{{1,3}}(?:\.\d+)?) ?(?:°|deg\w*|(?(before)(?= *(?:[.,]|$|and|to|for|until))|(?!)))"
    rf"(?: (?:\w+ ){{0,2}}?(?P<after>{_SIDE}|(?:anti|counter)?[ -]?clockwise)"
    rf"| (?:(?P<toward>{_POINT}) of|from) (?P<base>{_POINT})\b)?",
    "compass": rf"\b(?P<points>{_POINT}(?:[ -]?{_POINT}){{0,2}}|(?:[ns][ew]|[ns]{{2}}[ew]|[ew][ns][ew])\b)(?:ern"
    rf"|wards?|side)?\b",
    "back": rf"\b(?:{_MOVE} (?:{_FILLER} )*(?:a?round(?! (?:the|a|it)\b)|back)|back ?wards?|reverse|behind you"
    rf"|u[ -]?turn|opposite direction|your back)\b",
    "side": rf"\b(?:{_MOVE} (?:{_FILLER} )*|(?:to|on|at|towards?|in) your |(?<=forward )(?:and |to the )?|^|then "
    rf"|slight\w* |sharp\w* |\b(?=\w+ turn))(?P<side>{_SIDE})\b"
    r"(?!(?<=right) (?:ahead|there|here|now|away|in front|below|under|above|over|next to|behind|across|past))",
    "ahead": r"\b(?:forwards?|straight|ahead|in front of you|keep (?:going|moving|flying)|continue on"
    r"|(?:same|keep your|stay [oi]n your) (?:direction|way|path|course|heading))\b",
}
SPREADS = {"clock": 18, "degrees": 18, "compass": 28, "back": 35, "side": 35, "ahead": 30}
"""How far off, in degrees, people's directions of each kind tend to be."""
_WINDS = {"n": 1, "s": -1, "e": 1j, "w": -1j}
_FLYING = re.compile(
    r"\b(?:until|till|after|before|once|when|pass\w*|cross\w*|over|through|reach\w*|fly|go|move|see)\b"
)


class Mention(NamedTuple):
    kind: str
    angle: float
    """In degrees: from north if `absolute`, and else from the nose."""
    absolute: bool
    start: int
    end: int


def _compass(words: str) -> float:
    letters = [point[0] for point in re.findall(_POINT, words)] or list(words)
    way = sum(_WINDS[letter] for letter in letters[-2:]) or _WINDS[letters[0]]
    way = way / abs(way) + (_WINDS[letters[0]] if len(letters) == 3 else 0)
    return math.degrees(math.atan2(way.imag, way.real))


def _angle(kind: str, found: re.Match[str]) -> tuple[float, bool] | None:
    said = found.groupdict()
    if kind == "clock":
        hour = NUMBERS.index(said["hour"]) + 1 if said["hour"] in NUMBERS else int(said["hour"])
        minute = 30 if said["half"] or said["thirty"] else int(said["minute"] or 0)
        return (30 * hour + minute / 2, False) if hour <= 12 else None
    if kind == "degrees":
        side = said["before"] or said["after"] or ""
        if said["base"]:
            base = _compass(said["base"])
            sense = math.remainder(_compass(said["toward"]) - base, 360) if said["toward"] else 1
            return base + math.copysign(float(said["degrees"]), sense), True
        if not side and float(said["degrees"]) > 180:  # nobody turns so far
            side = "heading"
        sign = -1 if side.startswith(("left", "anti", "counter")) else 1
        return sign * float(said["degrees"]), side in ("heading", "bearing", "course")
    if kind == "compass":
        return _compass(said["points"]), True
    if kind == "side":
        slight = re.search(r"slight|little|bit\b|veer|bear", found.string[max(found.start() - 9, 0) : found.end() + 9])
        size = 30 if slight else 45 if found.string.endswith("forward ", 0, found.start()) else 90
        return size if said["side"] == "right" else -size, False
    return 180 * (kind == "back"), False


def mentions(text: str) -> list[Mention]:
    """In the order of the text, which is in lower case. Where two overlap, the more exact kind stands."""
    kept: list[Mention] = []
    for kind, pattern in PATTERNS.items():
        for found in re.finditer(pattern, text):
            free = all(found.end() <= other.start or other.end <= found.start() for other in kept)
            if free and (angle := _angle(kind, found)):
                kept.append(Mention(kind, *angle, *found.span()))
    return sorted(kept, key=lambda mention: mention.start)


def legs(text: str, said: list[Mention], heading: float) -> Iterator[tuple[float, float]]:
    """Each leg's bearing and its spread, in degrees.

    Turns with no flying between them add up. A vague word beside an exact direction only says it again.
    """
    groups: list[list[list[Mention]]] = []  # legs, their turns, and the words for each
    for before, mention in zip([None, *said], said, strict=False):
        between = text[before.end : mention.start] if before else ""
        verbs = re.findall(r"\b(?:turn|face|rotate|go|fly|move|head)\b", text[: before.end]) if before else []
        flown = before and (before.kind == "ahead" or verbs[-1:] not in ([], ["turn"], ["face"], ["rotate"]))
        if before and text.endswith(("facing ", "heading is "), 0, before.start):
            groups[-1].append([])
        if (
            mention.kind == "side"
            and re.match(r"(?:on|at|to|in) your", text[mention.start :])
            and re.search(r"\bis\b", between)
        ):
            continue  # where the place will be on the way, and no turn
        moved = _FLYING.search(between) and len(between.split()) > 3 and mention.kind != "ahead"
        if not before or moved or (flown and "then" in between + text[mention.start : mention.end]):
            groups.append([[]])
        elif "then" in between + text[mention.start : mention.end]:
            groups[-1].append([])
        groups[-1][-1].append(mention)
    hours = set()
    for leg in groups:
        spreads = []
        for turn in filter(None, leg):
            exact = (
                named for kind in ("clock", "compass", "degrees") if (named := [m for m in turn if m.kind == kind])
            )
            for mention in {(m.kind, m.angle): m for m in next(exact, turn)}.values():
                repeated = mention.kind == "clock" and mention.angle in hours
                hours |= {mention.angle} if mention.kind == "clock" else set()
                heading = mention.angle * (not repeated) + heading * (not mention.absolute)
                spreads.append(SPREADS[mention.kind])
                if mention.absolute:
                    break
        yield heading % 360, min(spreads)
