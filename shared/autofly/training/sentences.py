"""Instructions for training. A frame's is drawn afresh each time that the frame is used."""

import numpy as np
from tokenizers import Tokenizer

from autofly.arrays import Array
from autofly.model import naming, prompt
from autofly.model.config import ModelConfig
from autofly.training.store import FOREIGN, UNNAMED
from autofly.world import language, targets

PER_NAME = 600


def tokenizer() -> Tokenizer:
    """For every word of the world's language but the one that stands for unknown words."""
    lists = [*naming.COLOUR_WORDS.values(), *language.CATEGORY_WORDS.values(), *language.PHRASES.values()]
    rng = np.random.default_rng(0)
    glue = [language.instruction(rng, "orange", None) for _ in range(5000)]
    return prompt.word_tokenizer([*(phrase for phrases in lists for phrase in phrases), *naming.ANYTHING, *glue])


class Sentences:
    """For each way to name a target, many tokenized sentences in order of length."""

    def __init__(
        self, config: ModelConfig, words: Tokenizer, rng: np.random.Generator, per_name: int = PER_NAME
    ) -> None:
        # The negative indices count from the end.
        colours = {**dict(enumerate(config.colours)), UNNAMED: None}
        categories = {**dict(enumerate(config.categories)), FOREIGN: language.UNKNOWN, UNNAMED: None}
        self._ids = np.full((len(colours), len(categories), per_name, prompt.MAX_WORDS + 1), prompt.PAD, np.int32)
        prompts = prompt.Prompts(config, words)
        unseen = {(target.colour, target.category) for target in targets.UNSEEN}
        for c, colour in colours.items():
            for k, category in categories.items():
                if (colour, category) in unseen or not (colour or category):
                    continue
                texts = [language.instruction(rng, colour, category, unknown_words=True) for _ in range(per_name)]
                for row, ids in enumerate(sorted(map(prompts.encode, texts), key=len)):
                    self._ids[c, k, row, -len(ids) :] = ids

    def draw(self, rng: np.random.Generator, named: Array) -> Array:
        """A sentence for each pair of colour and category, padded on the left. Those of one batch are about as long."""
        count = self._ids.shape[2]
        rows = rng.integers(8) * count // 8 + rng.integers(count // 8, size=len(named))
        return np.asarray(self._ids[named[:, 0], named[:, 1], rows])
