"""The description of the destination in a commander's words."""

import re

_GOAL = r"(?:dest?i?n\w+|des[a-z]*ation|goal|target|fate|final (?:point|place|stop))"
_END = r"[^.!?;]*"
_WORD = r"[^\s.!?;,]+"
FRAMES = (
    rf"(?P<it>(?:{_WORD} ){{0,14}}?{_WORD})[ ,.]+(?:(?:and|that|this|it|which|there)(?:'s)? )*(?:is |in |at |will be )?"
    rf"(?:your|the|our)(?: final)? {_GOAL}(?= *(?:[.!,]|$))",
    rf"\b{_GOAL},? ?(?:which )?(?:is|it'?s|will be|should be|looks?(?: like)?|appears to be|has|of|[-:])"
    rf"(?: like)? (?P<it>{_END})",
    rf"\b(?:it'?s|it is|it looks like|it has|^no,|^yes,) (?P<it>{_END})",
    rf"\b(?:(?<!next )(?<!close )(?<!adjacent )to|see|find|reach|locate|inspect|look for) (?P<it>(?:the|an?) {_END})",
    rf"\b(?:towards?|for|at) (?P<it>(?:the|an?|that) {_END})",
    rf"(?:^|[.,] )(?P<it>(?:the|an?) {_END})",
    rf"(?:#|\b(?:go|fly|head|move)) to (?P<it>{_END})",
    r"^(?P<it>[\w' -]+?)(?:,? (?:(?:is|at|to|on|your|the) )*#)?\.?$",
)
"""From the surest to the least sure. Within one, a later mention beats an earlier."""
_LEAD_IN = re.compile(
    r"^.*(?:#|\b(?:direction|towards?|go|head|fly|move|travel.* to|turn|drone?|view by|see|find|reach|meet|then"
    r"|there is|there's|until|till)\b|,)"
    r"(?: (?:and|to|for|in|of|your|the#|is|side)\b)*"
)
_TRAILER = re.compile(
    r"[ ,]*\b(?:(?:and|so|then|just|please) )*(?:go|move|turn|head|fly|keep|take|make|face|rotate|travel|proceed|"
    r"(?:that )?you|which is (?:your|the)"
    r"|that'?s|that is (?:your|the|our)|it is|it'?s)\b.*"
    rf"|[ ,]*(?:\b(?:is|at|to|in|on|towards?|your|the|located|that|which|and|about|just)\b ?)*(?:#|\b{_GOAL}"
    rf"|\byour\b|(?<!the )\b\d+ ?(?:m|met\w+)\b).*"
)
_EMPTY_WORDS = r"""
    not? in on at to near\w* close\w* very right left just still now there here visible within behind below far under
    above located further out of the an? your? it that this view sight field vision line direction position way current
    same side little bit few is are and yes hi hey drone reach\w* arriv\w+ have has been will can see meters? can'?t
    cannot path yet from by away almost already other one looks? like get be should ok please \w+ly next over stop
    situated big small large huge good correct wrong nope again more continue wait what hello go i stay put
"""
_EMPTY = re.compile("|".join(_EMPTY_WORDS.split()))


def find(text: str) -> str | None:
    """`text` is in lower case, with # in place of each direction."""
    for number, frame in enumerate(FRAMES):
        for found in reversed(list(re.finditer(f"(?={frame})" if number else frame, text))):
            phrase = found["it"] if number else _LEAD_IN.sub("", found["it"])
            phrase = _TRAILER.sub("", phrase.strip()).strip(" ,-:'\"")
            phrase = re.sub(r"(?: (?:so|in|on|that|are|is|and|right|the))+$", "", phrase)
            words = re.findall(r"[^\W\d]+(?:'t)?", phrase)
            if not all(map(_EMPTY.fullmatch, words)) and not phrase.startswith(("not ", "to ")):
                return phrase
    return None
