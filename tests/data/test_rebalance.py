import json

import numpy as np
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from autofly.data import phases, rebalance
from autofly.data.dataset import DataSet
from support.commands import refusal
from support.flights import arc, write

PAPERS = np.array([0.73, 0.27])


def test_the_papers_figures():
    assert rebalance.weights(PAPERS, 0.0).round(2).tolist() == [0.68, 1.85]
    assert round(rebalance.divergence(PAPERS), 2) == 0.11
    assert rebalance.divergence(np.array([0.5, 0.5])) == 0
    assert rebalance.divergence(np.array([1.0, 0.0])) == pytest.approx(np.log(2))


@given(st.floats(0.01, 0.99), st.floats(0, 1))
def test_the_weights_reach_the_target(seeking, alpha):
    shares = np.array([1 - seeking, seeking])
    assert shares * rebalance.weights(shares, alpha) == pytest.approx(alpha * shares + (1 - alpha) / 2)


@pytest.fixture
def detector(tmp_path):
    """Grounding DINO's own classes, tiny and untrained."""
    torch.manual_seed(0)
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", ".", "fly", "to", "the", "red", "car"]
    small = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 32}
    config = transformers.GroundingDinoConfig(
        backbone_config=transformers.SwinConfig(embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, out_indices=[2, 3, 4]),
        text_config=transformers.BertConfig(vocab_size=len(words), **small),
        **{f"{side}_{key}": n for side in ("encoder", "decoder") for key, n in (("layers", 2), ("ffn_dim", 32))},
        d_model=64,
        num_queries=4,
    )
    transformers.GroundingDinoForObjectDetection(config).save_pretrained(tmp_path / "dino")
    pictures = transformers.GroundingDinoImageProcessorPil(size={"shortest_edge": 96, "longest_edge": 128})
    tokenizer = transformers.BertTokenizer({word: index for index, word in enumerate(words)})
    transformers.GroundingDinoProcessor(pictures, tokenizer).save_pretrained(tmp_path / "dino")
    return str(tmp_path / "dino")


def test_seeking_begins_at_the_first_detection_above_the_threshold(detector, tmp_path):
    folder = write(tmp_path / "data", [arc(frames=6)])
    loaded = phases.Detector(detector)
    scores = [loaded.confidence(rgb, "Fly to the red car") for rgb in DataSet(folder)[0].pictures()]
    assert len(set(scores)) > 1
    for threshold, first in ((0.0, 0), (max(scores), 6), (sorted(set(scores))[-2], int(np.argmax(scores)))):
        list(phases.label(DataSet(folder), detector, threshold))
        assert DataSet(folder)[0].first_seen == first
    assert json.loads((folder / "meta/phases.json").read_bytes())["detector"] == detector
    assert "cannot load the detector" in refusal("data", "phases", folder, "--detector", folder, progress=True)
