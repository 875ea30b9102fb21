"""The vision stage of `small`. Its tokens say where the named thing is, and nothing of what the world looks like."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from tokenizers import Tokenizer

from autofly import observation, pulled
from autofly.arrays import Array, Arrays, Floats, Picture
from autofly.engines import Engine
from autofly.model import naming
from autofly.model.config import ModelConfig
from autofly.model.memory import Situation
from autofly.model.prompt import KEPT_INSTRUCTIONS

CAPTION = "a photo of a {}"
END = "</s>"
FAINTEST = 0.002
DOUBT = 0.02
"""The least that a wrong colour leaves of a chance: light changes colours, and a black bear may be brown."""


def tokens(cells: Floats) -> Array:
    """From each cell's chance of showing the target, and its distance, to a token for each column.

    A token holds each row's chance, the best as it is and as a logarithm, and that one's distance.
    """
    chances, distances = cells
    best = chances.max(0)
    distance = (distances * chances**2).sum(0) / ((chances**2).sum(0) + FAINTEST)
    faint = 1 - np.log(np.maximum(best, FAINTEST)) / np.log(FAINTEST)
    return np.column_stack([chances.T, best, faint, distance]).astype(np.float16)


def blank(config: ModelConfig) -> Array:
    return np.zeros((config.columns, config.seen_width), np.float16)


class Seeker:
    def __init__(self, start: Callable[[str], Engine], config: ModelConfig, words: Tokenizer) -> None:
        self._pictures, self._texts, self._grounder = map(start, (pulled.PICTURES, pulled.TEXTS, "vision"))
        self._config, self._words = config, words
        words.encode_special_tokens = True  # one that an instruction spells is only text
        self.query = lru_cache(KEPT_INSTRUCTIONS)(self._query)

    def __call__(self, arrays: Arrays) -> Arrays:
        instruction, guidance, odometry = observation.unpack(arrays)
        if self.query(instruction) and Situation.recall(self._config, arrays["memory"], guidance, odometry).looks:
            return {"vision": tokens(self.cells(self.features(arrays["image"]), instruction))}
        return {"vision": blank(self._config)}

    def embed(self, phrase: str) -> Floats:
        ids = self._words.encode(CAPTION.format(phrase), add_special_tokens=False).ids[: pulled.TEXT_LENGTH - 1]
        padding = [self._words.token_to_id(END)] * (pulled.TEXT_LENGTH - len(ids))
        return self._texts(ids=np.array(ids + padding, np.int64))[0]

    def _query(self, instruction: str) -> Arrays | None:
        """The noun's embedding and the whole name's; then which colour is wanted, and whether any thing will do."""
        if not (name := naming.named(instruction)):
            return None
        noun = name.noun or "thing"
        plain = self.embed(noun)
        whole = self.embed(f"{name.colour} {noun}") if name.colour else plain
        wanted = [*(colour == name.colour for colour in self._config.colours), not name.noun]
        return {"texts": np.stack([plain, whole]), "wanted": np.array(wanted, np.float32)}

    def features(self, image: Picture) -> Array:
        return self._pictures(image=image)[0].astype(np.float16)

    def cells(self, features: Array, instruction: str) -> Floats:
        if query := self.query(instruction):
            return self._grounder(features=features, **query)[0]
        return np.zeros((2, *features.shape[:2]))
