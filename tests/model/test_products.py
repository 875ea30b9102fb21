import numpy as np
import onnx
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from torch import nn

from autofly.engines.onnx import on_the_processor
from autofly.model import export, products


@given(arrays.arrays("f4", arrays.array_shapes(min_dims=2, max_dims=2), elements=st.floats(-9, 9, width=32)))
def test_no_pair_of_weights_can_overflow_sixteen_bits(weights):
    rounded, scales = products.weights_in_int8(weights)
    assert (abs(rounded * scales - weights) <= 0.501 * scales).all()
    for first in range(0, len(weights), 2):
        pair = rounded[first : first + 2].astype(int)
        assert 255 * max(pair.clip(0).sum(0).max(), -pair.clip(None, 0).sum(0).min()) < 2**15


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(64, 256), nn.GELU(), nn.Linear(256, 64))

    def forward(self, tokens):
        return self.layers(tokens)


@pytest.fixture(scope="module")
def graphs(tmp_path_factory):
    """One channel is large in every token, and counts for no more than the others."""
    torch.manual_seed(0)
    folder, block, rng = tmp_path_factory.mktemp("block"), Block().eval(), np.random.default_rng(0)
    block.layers[0].weight.data[:, 7] /= 300
    seen, new = (rng.normal(size=(2, 20, 64)) * np.where(np.arange(64) == 7, 300, 1)).astype("f4")
    export.write_graph(block, {"tokens": torch.zeros(1, 20, 64)}, folder / "exact.onnx")
    products.write(folder / "exact.onnx", folder / "int8.onnx", False, [{"tokens": seen}])
    assert "MatMul" not in {node.op_type for node in onnx.load(folder / "int8.onnx").graph.node}
    return new, *(on_the_processor(folder / f"{name}.onnx") for name in ("exact", "int8"))


@pytest.mark.parametrize("size", [1, 0, 1000])
def test_an_odd_token_or_channel_costs_the_others_nothing(graphs, size):
    tokens, exact, int8 = graphs
    tokens = tokens * np.where(np.arange(20) == 3, size, 1).astype("f4")[:, None]
    (wanted,), (got,) = exact(tokens=tokens), int8(tokens=tokens)
    assert (np.linalg.norm(got - wanted, axis=1) < 0.06 * np.linalg.norm(wanted, axis=1)).all()
