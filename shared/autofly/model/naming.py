"""Which thing an instruction names. Given the whole sentence, SigLIP would also seek what it says to avoid.

Names are the runs of words that are not the language of flying. The words before each say what part it plays.
"""

import re
import unicodedata
from dataclasses import dataclass
from itertools import product
from typing import Literal, NamedTuple

COLOUR_WORDS = {
    "red": ["red", "crimson", "scarlet", "ruby", "maroon", "reddish", "cherry red"],
    "orange": ["orange", "amber", "tangerine"],
    "yellow": ["yellow", "golden", "gold", "lemon", "yellowish"],
    "green": ["green", "emerald", "lime", "greenish", "olive"],
    "blue": ["blue", "navy", "azure", "cobalt", "bluish", "navy blue", "sky blue"],
    "purple": ["purple", "violet", "lilac", "lavender", "mauve"],
    "pink": ["pink", "rose", "rosy", "pinkish", "magenta"],
    "brown": ["brown", "chestnut", "chocolate", "tan", "brownish"],
    "white": ["white", "ivory", "snowy", "cream", "snow white"],
    "grey": ["grey", "gray", "silver", "gray", "greyish", "grayish", "slate"],
    "black": ["black", "ebony", "jet black"],
}
ANYTHING = ["thing", "object", "one", "item", "target"]
_COLOUR_OF = {word: colour for colour, words in COLOUR_WORDS.items() for word in words}

_ARTICLES = "the|a|an|that|this|those|these|my|your|our|any|all|some"
_SEEKING = "find|reach|approach|locate|seek|inspect|visit|see|face|show me|check out|track down"
_VERBS = (
    "fly|go|head|move|navigate|get|look|search|make|proceed|advance|travel|take|bring|stop|hover|check|aim|steer|drive"
    f"|come|track|show|guide|turn|follow|land|continue|return|point|climb|descend|going|flying|moving|{_SEEKING}"
)
_NEGATIONS = "not|dont|never|no|cannot|cant|wont|shouldnt|mustnt|isnt|arent|refrain"
AVOIDANCE_WORDS = (
    f"{_NEGATIONS}|avoid|avoiding|dodge|dodging|ignore|ignoring|skip|forget|without|instead|rather|mind|watch|clear"
    "|except|excluding|besides|neither|nor|beware|evade|shun|flee|escape|leave|bypass|miss|omit|exclude|disregard"
)
_SHUNNING = f"{AVOIDANCE_WORDS}|away|skirt|cross|pass|weave"
_AVOIDANCE_PHRASES = (
    "other than|out of|(?:keep|stay|get|back) off|(?:distance|far|back|apart|aside|retreat|different|run|hide) from"
)
_PLACING = (
    "past|through|between|around|round|over|under|above|below|behind|beyond|beside|among|across|along|opposite"
    "|near|by|on|in|at|from|of|with|inside|outside|wearing|holding|carrying"
)
_PLACES = (
    "left|right|front|back|top|side|end|edge|middle|centre|center|distance|way|ahead|waypoint|goal|destination|mission"
    "|task|here|there|(?:north|south)(?:-?(?:east|west))?|east|west"
)
_OTHERS = (
    "to|toward|towards|for|into|up|down|out|off|close|closer|and|then|but|or|while|until|when|than|is|are|thats|which"
    "|must|should|shall"
    "|where|do|please|now|ok|okay|hey|drone|can|could|would|you|i|id|me|us|it|want|need|like|lets|try|just|thanks|thank"
    "|wait|hold|position|as|fast|if|forward|straight|other|far|keep|keeping|stay|hit|hitting|touching|crash|crashing"
    "|steering|painted|coloured|colored|parked|standing|sitting|located|nearest|closest|sure|ready|next|photo|picture"
    "|(?:careful|quick|slow|safe|kind|direct|steadi|gent|immediate|cautious|smooth|rapid|final|slight|close)ly"
)
_GRAMMAR = re.compile("|".join([_ARTICLES, _VERBS, _SHUNNING, _PLACING, _PLACES, _OTHERS, ","]))
_IN_NAMES = re.compile(
    "stop|cross|watch|head|track|drive|guide|face|can|drone|pass|skip|skirt|fly|round|clear|goal|cent[re]+|no|escape"
)
_MEASURE = re.compile(r"\b[\d.]+ ?(?:m/s|m|met[re]+s?|feet|ft|degrees?|seconds?|s)\b")
_SIZES = {"big", "small", "large", "little", "old", "tall", "shiny"}
_PLANTS = {"tree", "trees", "bush", "bushes", "plant", "flower", "field"}
_PAINTED = ("painted", "coloured", "colored")


class Name(NamedTuple):
    colour: str | None
    noun: str | None
    """With all that describes it but its colour. None for anything of that colour."""


@dataclass(eq=False)
class Mention:
    """A run of words that names something, and the grammar words that lead up to it."""

    lead: str
    words: list[str]
    previous: "Mention | None" = None
    trailer: str = ""
    """The grammar words between this mention and the next."""
    is_excluded: bool = False
    """Whether the instruction says not to fly to it."""

    @property
    def name(self) -> Name:
        words = [word for word in self.words[:-1] if word not in _SIZES] + self.words[-1:]
        if words[0] in ("something", "anything"):
            words = [*words[1:], "thing"]
        words = " ".join(words).replace("-", " ").split()
        head = next((index for index, word in enumerate(words) if word in ("with", "of")), len(words))
        for first, length in product(range(head * ("and" not in words and "ice" not in words)), (2, 1)):
            colour, rest = _COLOUR_OF.get(" ".join(words[first : first + length])), words[first + length :]
            if colour and first + length < head and rest[0] not in _PLANTS:
                before = [word for word in words[:first] if word not in ("light", "dark", "bright", "pale")]
                return Name(colour, None if " ".join(rest) in ANYTHING else " ".join(before + rest))
        return Name(None, None if " ".join(words) in ANYTHING else " ".join(words))

    @property
    def clause(self) -> str:
        """The part of the lead that is in the same clause as the name."""
        lead = self.lead if "into" in self.lead else self.lead.replace("without crashing", "")
        return " " + re.split(r"\b(?:and|then|but|until)\b|,", lead)[-1].strip()

    def detect_exclusion(self) -> bool:
        """Return the value for `is_excluded`, which `previous` must already have."""
        previous, lead = self.previous, self.lead
        context = f"{previous.words[-1]} {lead}" if previous and "," not in lead else self.clause
        if re.search(rf"\b(?:{_SHUNNING})\b", self.clause) or re.search(rf"\b(?:{_AVOIDANCE_PHRASES})\b", context):
            return True
        if re.match(r"(?:is|are) (?:not|no|to be avoid)\b", self.trailer):
            return True
        if previous is None:
            return False
        if re.fullmatch(rf"(?:, )?but(?: (?:to|for))?(?: (?:{_ARTICLES}))?", lead):  # anything but the bus
            return not previous.is_excluded
        if re.fullmatch(rf"(?:, )?(?:and|or)(?: (?:{_ARTICLES}))?", lead):  # avoid the bus and the car
            return previous.is_excluded
        # A negation that has not reached its verb passes over adverbs: do not ever go to the bus.
        pending = re.search(rf"\b(?:{_NEGATIONS})\b(.*)", previous.clause)
        if pending and not re.search(rf"\b(?:{_VERBS}|hit|crash|the|an?|that|my)\b", pending[1]):
            negates_verb = previous.clause.strip() != "not" and not previous.name.colour
            return negates_verb and self.clause.strip() == lead
        is_list_item = re.fullmatch(rf",(?: (?:{_ARTICLES}))?", lead) and not pending and self.words[-1] != "one"
        return bool(is_list_item and previous.is_excluded)

    @property
    def form(self) -> Literal["explicit", "noun_phrase", "bare", "unknown_verb"]:
        """How it is introduced: by a known verb, by an article alone, by nothing, or by words that are not known."""
        has_article = re.search(rf"\b(?:{_ARTICLES})\b", self.clause)
        if re.search(rf"\b(?:{_VERBS})\b", self.clause):
            return "explicit" if has_article or self.claim >= 4 else "unknown_verb"
        if self.previous and re.fullmatch(rf"(?:(?:me|us|up|down|out) )?(?:{_ARTICLES})?", self.lead):
            return "unknown_verb"
        is_predicate = self.previous and any(self.previous.name) and self.lead in ("is", "are")
        if is_predicate or (not has_article and re.match(rf"(?:{_ARTICLES}|it|me|up|down|out)\b(?! is)", self.trailer)):
            return "unknown_verb"
        return "noun_phrase" if has_article or self.clause.endswith("there is") else "bare"

    @property
    def claim(self) -> int:
        """To be the target. At 0 it has none."""
        if self.is_excluded:
            return 0
        clause = self.clause
        bare = re.sub(rf"(?: (?:{_ARTICLES}|other|nearest|closest|parked))+$", "", clause)
        article, moving = int(bare != clause), re.search(rf"\b(?:{_VERBS})\b", bare)

        def after(words: str) -> bool:
            return bool(re.search(rf"\b(?:{words})$", bare))

        if after(f"towards?|(?<!next )(?<!close )to|for|is|{_SEEKING}"):
            return 6 + article
        if moving and after("at|near|by|on|beside|to|front of"):
            return 5 + article
        if after(f"{_PLACING}|to"):  # only if nothing else is named: the door, but not the trees
            return int(after("over|above|behind|under|of|through|at") and not self.words[-1].endswith("s"))
        return 2 + article + bool(moving)


def split_words(instruction: str) -> list[str]:
    """Return the lowercase words, with a comma for any punctuation and without measurements."""
    text = re.sub("['\u2019]", "", unicodedata.normalize("NFKC", instruction).lower())
    text = re.sub(r"-(?=colou?red)", " ", _MEASURE.sub(" ", text))
    return re.findall(r"[^\W_]+(?:-[^\W_]+)*|,", re.sub(r"[.;:!?]", ",", text))


def _runs(instruction: str) -> list[Mention]:
    words = split_words(instruction)
    runs: list[Mention] = []
    lead: list[str] = []
    for before, word, after in zip(["", *words], words, [*words[1:], ","], strict=False):
        inside = bool(runs and not lead)
        opens = before in ("the", "a", "an", "other") or (inside and (before in _COLOUR_OF or before in _SIZES))
        ends = inside and re.fullmatch(",|on|near|next|beside|behind", after) and word != "fly"
        in_name = (
            _IN_NAMES.fullmatch(word) and (opens or ends) and (word, after) not in (("drone", "to"), ("goal", "is"))
        )
        joins = (word == "of" and not _GRAMMAR.fullmatch(after)) or (
            word == "and" and {before, after} <= _COLOUR_OF.keys()
        )
        if _GRAMMAR.fullmatch(word) and not (in_name or (inside and joins)):
            lead.append(word)
            if runs:
                runs[-1].trailer = " ".join(lead)
            continue
        if inside or (runs and " ".join(lead) in _PAINTED and runs[-1].words[-1] in _COLOUR_OF):
            runs[-1].words.append(word)
        else:
            runs.append(Mention(" ".join(lead), [word]))
        lead = []
    return runs


def find_mentions(instruction: str) -> list[Mention]:
    """Return everything that `instruction` names, in order, each with its attributes."""
    runs: list[Mention] = []
    for run in _runs(instruction):
        shade, worn = " ".join(run.words), "|in" * (run.words[0] in _COLOUR_OF and run.words[-1] not in _PLANTS)
        if runs and shade in _COLOUR_OF and re.search(r"\b(?:in|is|thats|painted|colou?red)$", run.lead):
            runs[-1].words.insert(0, shade)
        elif runs and re.fullmatch(rf"(?:with|wearing|holding|carrying{worn})(?: (?:{_ARTICLES}))?", run.lead):
            runs[-1].words += ["with", *run.words]
        else:
            run.previous = runs[-1] if runs else None
            run.is_excluded = run.detect_exclusion()
            runs.append(run)
    return runs


def select_target(mentions: list[Mention]) -> Mention | None:
    candidates = (mention for mention in mentions if mention.claim and any(mention.name))
    return max(candidates, key=lambda mention: mention.claim, default=None)


def named(instruction: str) -> Name | None:
    """None where it names no thing to fly to."""
    runs = find_mentions(instruction)
    best = select_target(runs)
    if best and best.words[-1] == "one" and not best.name.noun:  # not the blue car, the red one
        spurned = [run.name.noun for run in runs[: runs.index(best)] if not run.claim]
        return best.name._replace(noun=spurned[-1] if spurned else None)
    return best.name if best else None
