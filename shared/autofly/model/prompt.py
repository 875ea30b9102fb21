"""From an instruction to token ids."""

import math
import unicodedata
from collections.abc import Iterable
from statistics import fmean

import numpy as np
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from autofly.arrays import Array
from autofly.errors import InputError
from autofly.instructions import USAGE, parse_instruction
from autofly.model import naming
from autofly.model.config import ModelConfig

PAD, START, UNKNOWN = range(3)
MAX_WORDS = 64
MAX_BARE_NAME_WORDS = 3
MAX_TOKENS_PER_WORD = 2
KEPT_INSTRUCTIONS = 32
MAX_VOCABULARY = 30_000
FRAME = "In: What action should the robot take to {}?\nOut:"
"""Around the instruction, for a pretrained LLM. It is the form that OpenVLA's weights were trained on."""


def word_tokenizer(sentences: Iterable[str]) -> Tokenizer:
    """One token for each word of the sentences, whatever its case, accents or punctuation.

    The three reserved tokens are not words, so no text can spell one.
    """
    tokenizer = Tokenizer(models.WordLevel({"<pad>": PAD, "<start>": START, "<unknown>": UNKNOWN}, "<unknown>"))
    tokenizer.normalizer = normalizers.Sequence(
        [
            normalizers.NFKD(),
            normalizers.StripAccents(),
            normalizers.Lowercase(),
            normalizers.Replace(Regex("['\u2019]"), ""),
        ]
    )
    tokenizer.pre_tokenizer = pre_tokenizers.Split(Regex(r"[^\p{L}\p{N}]+"), "removed")
    return extended(tokenizer, sentences)


def extended(known: Tokenizer, sentences: Iterable[str]) -> Tokenizer:
    """With the sentences' new words after those that it has."""
    plain = map(known.normalizer.normalize_str, sentences)
    words, vocabulary = (
        {word for text in plain for word, _ in known.pre_tokenizer.pre_tokenize_str(text)},
        known.get_vocab(),
    )
    vocabulary |= {word: index for index, word in enumerate(sorted(words - vocabulary.keys()), len(vocabulary))}
    if len(vocabulary) > MAX_VOCABULARY:
        raise InputError(f"the instructions use {len(vocabulary)} different words; the limit is {MAX_VOCABULARY}")
    tokenizer = Tokenizer.from_str(known.to_str())
    tokenizer.model = models.WordLevel(vocabulary, "<unknown>")
    return tokenizer


class Prompts:
    """A checkpoint's way from an instruction to token ids."""

    def __init__(self, config: ModelConfig, tokenizer: Tokenizer) -> None:
        self._tokenizer, self._pretrained, self._grounded = tokenizer, bool(config.pretrained), bool(config.grounding)
        self._categories = config.categories
        tokenizer.encode_special_tokens = True  # one that an instruction spells is only text

    def ids(self, instruction: str) -> list[int]:
        if self._grounded:  # the vision stage has read it, and its tokens show where the named thing is
            return [START, START]
        if self._pretrained:
            ids: list[int] = self._tokenizer.encode(FRAME.format(" ".join(instruction.lower().split()))).ids
            return [token for token in ids if token != PAD]
        return [START, *self._tokenizer.encode(instruction).ids]

    def encode(self, instruction: str) -> Array:
        """As `ids`, but an instruction that the checkpoint cannot read is refused."""
        ids, unit = self.ids(instruction), "tokens with its prompt" if self._pretrained else "words"
        if len(ids) > MAX_WORDS + 1:
            raise InputError(f"the instruction has {len(ids) - 1} {unit}; this checkpoint reads at most {MAX_WORDS}")
        name = naming.named(instruction) if self._grounded else None
        if name and any(letter.isalpha() and "LATIN" not in unicodedata.name(letter, "") for letter in name.noun or ""):
            raise InputError(f"this checkpoint reads English, and so cannot seek {name.noun!r}")
        if set(ids[1:]) <= {UNKNOWN}:
            raise InputError(
                f"this checkpoint knows no word of {instruction!r}; try English such as 'fly to the red car'"
            )
        return np.array(ids, np.int64)

    def validate_for_flight(self, instruction: str) -> None:
        """Raise `InputError` unless `instruction` asks for a flight in words that this checkpoint recognizes.

        After a known verb, any name is a target. Without one, arbitrary text would pass for a name.
        """
        parsed = parse_instruction(instruction)
        if parsed.kind == "stop":  # current clients handle it themselves
            raise InputError(f"{instruction!r} is a stop command, which the model cannot execute; upgrade the client")
        target = parsed.target
        if target is None or target.form == "explicit" or target.name.colour:
            return
        if not self._recognizes_target(instruction, target):
            raise InputError(f"this checkpoint recognizes no target and no motion in {instruction!r}; {USAGE}")

    def _recognizes_target(self, instruction: str, target: naming.Mention) -> bool:
        """Judge a target that no known verb or color introduces, by how the tokenizer splits its words."""
        token_counts = list(map(self._count_tokens, target.words))
        if self._pretrained:  # it may have been trained on the user's own names and verbs
            words = (word for mention in naming.find_mentions(instruction) for word in mention.words)
            return target.form != "unknown_verb" or 1 in map(self._count_tokens, words)
        if not self._grounded:
            return 1 in token_counts
        if target.form != "bare":
            return target.form == "noun_phrase" or target.words[-1] in self._categories
        is_compound = len(token_counts) == 2 and 1 in token_counts
        return is_compound or (len(token_counts) <= MAX_BARE_NAME_WORDS and fmean(token_counts) <= MAX_TOKENS_PER_WORD)

    def _count_tokens(self, word: str) -> float:
        """Return infinity for a word that is not in the vocabulary. Subword tokenizers split nonsense the most."""
        tokens = self._tokenizer.encode(f" {word}", add_special_tokens=False).tokens
        return math.inf if any(token.startswith("<unk") for token in tokens) else len(tokens)
