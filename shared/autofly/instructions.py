"""Classifies an instruction before any model reads it: a stop command, a target to fly to, or forward motion.

A policy flies whatever it is told, so everything else is rejected. An ambiguous stop word counts as a stop command.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from autofly.errors import InputError
from autofly.model import naming

InstructionKind = Literal["stop", "target", "motion"]
FOLLOW_GUIDANCE = "fly to the waypoint"
"""Names no object, so that the policy only follows its guidance."""
USAGE = "say 'fly to the red car', 'fly forward' or 'stop'"

_STOP_WORD = re.compile(
    r"\b(?:s+t+o+p+|stopp(?:ing|ed)|halt|hover|hovering|hold|holding(?= position| still)|abort|freeze|wait|pause|cancel"
    r"|brakes?|cease|whoa|woah|quit|terminate|disengage|loiter|standby|standstill|estop|emergency|mayday|enough|hang on"
    r"|never ?mind|do nothing"
    r"|(?:end|kill)(?= (?:the |this |your )?(?:mission|flight|task|motors)| ?(?:,|$))(?<!the end)(?<!far end)"
    r"|(?:stay|remain|stand|keep|be|sit) (?:right )?(?:put|still|here|there|where|stationary|down|by$"
    r"|in (?:place|position))"
    r"|(?:keep|maintain) (?:your |the |this |current )*position|(?:stay|remain)(?= ?(?:,|$)))\b"
)
_NEGATED_MOTION = re.compile(
    r"\b(?:not|dont|never|no) (?:\w+ ){0,2}?(?:move|moving|movement|motion|go|going|fly|flying|continue|proceed|advance"
    r"|budge|further|farther|closer|more|take ?off)\b(?! (?:to|towards?|into|near|through|over|under|past|around|by)\b)"
)
_NEGATION_BEFORE = re.compile(r"\b(?:not|dont|never|without|non)(?: ever| to)? $")
_SEQUENCE_BEFORE = re.compile(r"\b(?:and|then)(?: just| please| come to a)? $")
_NAME_BEFORE = re.compile(r"\b(?:the|that|nearest|closest|a|an) (?:(?!and |then |but )\w+ ){0,2}$")
_NAME_AFTER = re.compile(r" (?:sign|light|line|exit|door|vehicle|board|craft)\b")
_LOCATION_AFTER = re.compile(
    r" (?:right |just )?(?:at|by|near|beside|next to|close to|in front of|over|above|behind)\b"
)

_FORWARD_MOTION = re.compile(
    r"\b(?:fly|go|move|head|proceed|advance|continue|travel|navigate|drive|resume|cruise|explore|onwards?|forwards?"
    r"|ahead|straight|carry on|keep (?:going|flying|moving)|follow the (?:guidance|route|course|bearing))\b"
)
_UNSUPPORTED_MOTION = re.compile(
    r"\b(?:back|backwards?|reverse|retreat|return|home|left|right(?! now)|sideways|up(?! ahead)|upwards?|down"
    r"|downwards?|higher|lower|climb|ascend|descend|land|turn|rotate|spin|orbit|circle|away|around$|nowhere"
    r"|opposite|(?:north|south)(?:east|west)?|east|west)\b"
)
_INDEFINITE_TARGET = re.compile(r"\b(?:to (?:any|every|some)|(?:any|every|some)(?:thing|where))\b")
_CLAUSE_BOUNDARY = re.compile(r",|\b(?:and|then|but|while)\b")
_AVOIDANCE = re.compile(rf"\b(?!away)(?:{naming.AVOIDANCE_WORDS})\b|\b(?:keep|stay|keeping|staying) away\b")
_NON_OBJECTS = re.compile(
    r"once|place|spot|moment|seconds?|minutes?|met(?:er|re)s?|feet|location|altitude|height|speed|flight|motors?|course"
    r"|route|guidance|bearing|heading|home|base|launch|bit|little|forwards|onwards?|backwards?|upwards?|downwards?"
    r"|sideways|reverse|retreat|higher|lower|ascend|rotate|spin|resume|cruise|explore|carry|further|farther|faster"
    r"|slower|slow|again|more|any(?:where|thing)|every(?:where|thing)|some(?:where|thing)|nowhere|nothing|none|else"
    r"|takeoff|rtl|arm|disarm|inch|muscle|current|present|same|few|two|three|five|ten|\d+"
)
"""Words that the name parser takes for things, although they describe a motion or nothing at all."""
_PLURAL = re.compile(r"[^us]s$")
_CONVERSATION = re.compile(
    r"hello|hi|bye|goodbye|yes|yeah|yep|nope|maybe|sorry|good|great|nice|cool|fine|morning|evening|night|help|test"
    r"|testing|status|what|whats|who|why|how|am|was|oops|hmm+|uh+|um+|done|start|nvm|lol|careful"
)


@dataclass(frozen=True)
class ParsedInstruction:
    kind: InstructionKind
    model_text: str
    """The text that the model receives."""
    target: naming.Mention | None = None


def _names_object(mention: naming.Mention) -> bool:
    return not all(map(_NON_OBJECTS.fullmatch, mention.words))


def _find_target(mentions: list[naming.Mention]) -> naming.Mention | None:
    """Without a known verb or a color, a name is not trusted beside conversation or beside an excluded object."""
    target = naming.select_target(list(filter(_names_object, mentions)))
    if target is None or target.form == "explicit" or target.name.colour:
        return target
    is_conversation = any(_CONVERSATION.fullmatch(word) for mention in mentions for word in mention.words)
    is_doubtful = target.form != "noun_phrase" and any(mention.is_excluded for mention in mentions)
    return None if is_conversation or is_doubtful else target


def _excludes_color_only(target: naming.Mention, mentions: list[naming.Mention]) -> bool:
    """Return whether the target differs from an excluded object by its color alone, as in "any car but the red one"."""
    if target.name.colour:
        return False
    excluded = (mention for mention in mentions[mentions.index(target) :] if mention.is_excluded)
    return any(
        mention.words[-1] in naming.COLOUR_WORDS
        or (mention.name.colour and mention.name.noun in (None, target.name.noun))
        for mention in excluded
    )


def _is_part_of_name(word: str, before: str, after: str, target: naming.Mention) -> bool:
    """Return whether a stop word belongs to a name, as in "the stop sign", and not to "come to a stop"."""
    if _NAME_AFTER.match(after):
        return True
    if target.form != "explicit" or not _NAME_BEFORE.search(before):
        return False
    if word in ("stop", "halt", "abort"):
        return bool(re.search(r"\b(?:bus|tram|truck|train|rest) $", before))
    return not re.search(r"\b(?:a|an|a (?:full|complete|dead|quick)) $", before)


def _contains_stop_command(text: str, target: naming.Mention | None) -> bool:
    """A stop word is no command if it is negated, part of the target's name, or says what to do at the target."""
    for match in _STOP_WORD.finditer(text):
        before, after = text[: match.start()], text[match.end() :]
        if _NEGATION_BEFORE.search(before):
            continue
        if target is None:
            return True
        is_in_name = _is_part_of_name(match[0], before, after, target)
        is_after_target = _SEQUENCE_BEFORE.search(before) and target.words[-1] in before
        is_at_target = _LOCATION_AFTER.match(after) and (target.words[-1] in after or re.search(r"\bit\b", after))
        if not (is_in_name or is_after_target or is_at_target):
            return True
    return False


def _parse_motion(instruction: str, text: str, mentions: list[naming.Mention]) -> ParsedInstruction:
    """Parse an instruction that has no target. Only flight along the guidance is supported."""
    clauses = [clause.strip() for clause in _CLAUSE_BOUNDARY.split(text)]
    requests = [_AVOIDANCE.split(clause)[0].strip() for clause in clauses]
    if unsupported := next(filter(None, map(_UNSUPPORTED_MOTION.search, requests)), None):
        raise InputError(f"{instruction!r} names no target, and {unsupported[0]!r} is not a supported motion; {USAGE}")
    if any(map(_FORWARD_MOTION.search, requests)) and not _INDEFINITE_TARGET.search(text):
        # A policy that is trained to seek what is named would fly to an object that it is told to avoid.
        objects = filter(_names_object, mentions)
        is_seekable = any(mention.name.colour or not _PLURAL.search(mention.words[-1]) for mention in objects)
        return ParsedInstruction("motion", FOLLOW_GUIDANCE if is_seekable else instruction)
    if _NEGATED_MOTION.search(text):
        return ParsedInstruction("stop", FOLLOW_GUIDANCE)
    raise InputError(f"{instruction!r} names no target to fly to, and asks for no motion; {USAGE}")


@lru_cache(64)
def parse_instruction(instruction: str) -> ParsedInstruction:
    """Classify `instruction`, and raise `InputError` if it is not a stop command, a target or forward motion."""
    text = " ".join(naming.split_words(instruction)).replace("-", " ")
    mentions = naming.find_mentions(instruction)
    target = _find_target(mentions)
    is_negated = any(re.match(r" ?(?:,|$)", text[match.end() :]) for match in _NEGATED_MOTION.finditer(text))
    if is_negated or _contains_stop_command(text, target):
        return ParsedInstruction("stop", FOLLOW_GUIDANCE)
    if target and _excludes_color_only(target, mentions):
        raise InputError(f"{instruction!r} names no target, only a color to exclude; name the color to fly to")
    if target:
        return ParsedInstruction("target", instruction, target)
    return _parse_motion(instruction, text, mentions)


def classify_instruction(text: str) -> InstructionKind | None:
    """Return the kind of `text`, or None if it is rejected."""
    try:
        return parse_instruction(text).kind
    except InputError:
        return None


def is_stop_command(text: str) -> bool:
    return classify_instruction(text) == "stop"
