import numpy as np
import pytest
import torch

from autofly import Guidance, images, loading
from autofly.checkpoint import Checkpoint
from autofly.engines import Runtime
from autofly.model import prompt
from autofly.model.depth_generator import normalise
from autofly.model.memory import Situation
from autofly.model.network import Network

NANO = Checkpoint.open("nano")
WORDS = prompt.Prompts(NANO.config, NANO.tokenizer())
STATE = Situation.recall(NANO.config, np.zeros(0), Guidance(0.3, 30.0), None).state()


@pytest.fixture(scope="module")
def network():
    return Network.load(NANO).requires_grad_(False)


def logits(network, for_depth, for_vision, text, padding=0):
    depth, vision = (torch.from_numpy(images.fit(rgb, NANO.config.camera))[None] for rgb in (for_depth, for_vision))
    words = torch.from_numpy(np.pad(WORDS.encode(text), (padding, 0)))[None]
    return network.decoder(
        words, network.projector(network.depth(depth), network.vision(vision)), torch.from_numpy(STATE)[None]
    )[0]


@pytest.mark.parametrize("text", ["car", "please avoid the trees and go to the grey chair over there"])
def test_the_shipped_graphs_are_the_shipped_weights(network, frames, text):
    arrays = {"image": images.fit(frames[0], NANO.config.camera)}
    *encoders, decoder = loading.load(NANO, Runtime(engine="onnx")).values()
    for encoder in encoders:
        arrays |= encoder(arrays)
    exported = decoder.logits(text, arrays["tokens"], STATE)
    np.testing.assert_allclose(exported, logits(network, frames[0], frames[0], text), atol=0.1)


def test_the_picture_the_depth_and_the_text_each_change_the_logits(network, frames):
    first, second = frames[:2]
    base = logits(network, first, first, "the red car")
    assert base.shape == (6, 256)
    for changed in ((second, first, "the red car"), (first, second, "the red car"), (first, first, "the blue bus")):
        assert (logits(network, *changed) - base).abs().max() > 0.05


def test_the_padding_of_training_changes_nothing(network, frames):
    padded, bare = (logits(network, frames[0], frames[0], "the red car", padding) for padding in (9, 0))
    torch.testing.assert_close(padded, bare, atol=1e-3, rtol=0)


def test_depth_is_relative():
    inverse = torch.rand(2, 8, 8, generator=torch.Generator().manual_seed(0))
    torch.testing.assert_close(normalise(inverse * torch.tensor([3.0, 900.0])[:, None, None]), normalise(inverse))
