import numpy as np

from autofly.checkpoint import Checkpoint
from autofly.model import prompt
from autofly.training import augment
from autofly.training.store import UNNAMED
from autofly.world import language, targets


def test_renaming_keeps_words_and_tokens_matched_and_shows_no_unseen_target(rng):
    config, size = Checkpoint.open("nano").config, 500
    colours, categories = len(config.colours), len(config.categories)
    batch = {
        "named": np.zeros((size, 2), int),
        "shown": np.full((size, config.columns, 2), UNNAMED, np.int8),
        "vision": np.zeros((size, config.columns, config.vision_width), np.float16),
    }
    batch["shown"][:, 3] = 0
    batch["vision"][:, 3, [0, colours, -1]] = 1
    augment.rename(batch, rng, config, np.ones(size, bool))
    token = batch["vision"][:, 3]
    seen = np.column_stack([token[:, :colours].argmax(1), token[:, colours : colours + categories].argmax(1)])
    np.testing.assert_array_equal(seen, batch["named"])
    np.testing.assert_array_equal(seen, batch["shown"][:, 3])
    assert (token[:, -1] == 1).all()
    assert (batch["shown"][:, 4] == UNNAMED).all()
    names = {targets.Target(config.colours[colour], config.categories[category]) for colour, category in seen}
    assert len(names) > 100
    assert not names & set(targets.UNSEEN)


def test_a_checkpoint_reads_every_sentence_that_training_draws(rng, monkeypatch):
    nano = Checkpoint.open("nano")
    prompts = prompt.Prompts(nano.config, nano.tokenizer())
    monkeypatch.setattr(language, "FRAMES", {"{target}": 1, "{go} {target}": 1})  # the two that can be all unknown
    texts = [language.instruction(rng, None, language.UNKNOWN, unknown_words=True) for _ in range(500)]
    assert all(set(prompts.encode(text)) > {prompt.START, prompt.UNKNOWN} for text in texts)
