import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

from autofly import Guidance, Policy, loading, reference, stages
from autofly.checkpoint import Checkpoint
from autofly.engines import Runtime
from autofly.engines.eager import Eager
from autofly.engines.gathering import Gathering
from autofly.errors import AutoFlyError, CheckpointError
from autofly.flow import STAGES
from autofly.model.action_tokens import ActionTokenizer
from autofly.model.config import Switches
from autofly.model.llm import ActionLLM
from autofly.model.memory import Situation
from autofly.model.network import load_stage
from support.commands import until

NANO = Checkpoint.open("nano")


@pytest.mark.parametrize("stage", STAGES)
@pytest.mark.parametrize("damage", [np.zeros_like, np.flip, lambda output: output * np.nan])
def test_an_engine_that_gives_garbage_is_refused(monkeypatch, stage, damage):
    start = Runtime.start

    def broken(runtime, checkpoint, name):
        engine = start(runtime, checkpoint, name)
        return (lambda **inputs: list(map(damage, engine(**inputs)))) if name == stage else engine

    monkeypatch.setattr(Runtime, "start", broken)
    with pytest.raises(CheckpointError, match=r"is refused|not finite"):
        loading.load(NANO, names=[stage])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"device": "gpu"}, "CUDA"),
        ({"device": "gpu", "engine": "torch"}, "CUDA"),
        ({"device": "gpu", "engine": "tensorrt"}, "CUDA"),
        ({"engine": "tensorrt"}, "needs the device gpu"),
        ({"engine": "onnx-int8", "name": Path(__file__).parents[1] / "samples/checkpoint-2"}, "export --int8"),
        ({"engine": "onxx"}, "not one of"),
    ],
)
@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_an_engine_that_was_asked_for_never_falls_back(options, cause):
    with pytest.raises(AutoFlyError, match=cause):
        Policy.load(**options)


def test_a_processor_runs_both_presets_in_int8():
    assert {Runtime().name(opened) for opened in (NANO, Checkpoint.open("small"))} == {"onnx-int8"}


def test_one_thread_or_two_give_the_same_actions(policy, frames):
    alone = Policy.load(threads=1)
    assert [alone.act(rgb, "the red car") for rgb in frames] == [policy.act(rgb, "the red car") for rgb in frames]


def test_torch_gives_the_reference():
    made, stored = reference.probe(loading.load(NANO, Runtime(engine="torch")), NANO.config), reference.read(NANO)
    for name in ("depth", "vision", "tokens", "logits"):
        np.testing.assert_allclose(made[name], stored[name], atol=0.1)


@pytest.mark.parametrize("first", [True, False])
def test_a_verified_draft_is_greedy_decoding(rng, first):
    switches = Switches(one_pass=False, instruction_first=first)
    config = NANO.config.model_copy(update={"switches": switches, "keeps_instruction": first})
    torch.manual_seed(0)
    llm, actions, words = ActionLLM(config), ActionTokenizer(config), NANO.tokenizer()
    decoder = stages.Decoder(Eager(llm), config, words)
    whole = stages.Decoder(Eager(llm), config.model_copy(update={"keeps_instruction": False}), words)
    memory = np.zeros(0)
    for _ in range(5):
        tokens = rng.normal(0, 0.05, (config.tokens, config.llm.width)).astype(np.float16)
        situation, bins = Situation.recall(config, memory, Guidance(0.2), None), [0] * len(actions.slots)
        for slot in range(len(bins)):
            bins[slot] = actions.choose(slot, whole.logits("to the red car", tokens, situation.state(), bins)[slot])
        prediction = decoder.predict("to the red car", tokens, situation)
        assert prediction == actions.decode(bins)
        memory = situation.conclude(prediction)[1]


def test_padded_keys_and_values_give_the_same_logits_in_one_batch():
    llm, config = load_stage(NANO, "decoder"), NANO.config
    torch.manual_seed(0)
    frame = {"words": torch.ones(1, 1).long(), "tokens": torch.randn(1, config.tokens, 96), "state": torch.rand(1, 16)}
    pasts = [torch.randn(1, *config.llm.past(words)) for words in (1, 4, 9)]
    padded = torch.cat([torch.cat([torch.randn(1, *config.llm.past(9 - p.shape[4])), p], 4) for p in pasts])
    batch = {name: torch.cat([value] * 3) for name, value in frame.items()}
    together = llm(**batch, past=padded, padding=torch.tensor([8, 5, 0]))
    torch.testing.assert_close(together, torch.cat([llm(**frame, past=past)[0] for past in pasts]), atol=1e-3, rtol=0)


def test_calls_that_wait_are_batched_by_kind_and_each_gets_its_own_answer():
    batches, free = [], threading.Event()

    def run(frames):
        batches.append([int(frame["number"]) for frame in frames])
        free.wait(10)
        return [[100 // int(frame["number"])] for frame in frames]

    engine = Gathering(run, lambda frame: frame["number"] % 2, most=2)
    with ThreadPoolExecutor(6) as threads:
        calls = {}
        for number in (1, 3, 0, 5, 7, 2):
            calls[number] = threads.submit(engine, number=np.array(number))
            until(lambda: len(engine._waiting) == len(calls))
        free.set()
    assert batches == [[1], [3, 5], [0, 2], [7]]
    assert [calls[number].result() for number in (1, 3, 5, 7)] == [[100], [33], [20], [14]]
    assert all(isinstance(calls[number].exception(), ZeroDivisionError) for number in (0, 2))


@pytest.mark.parametrize("text", ["car", "please avoid the trees and go to the grey chair over there"])
def test_fused_attention_gives_the_same_logits(text):
    plain, fused = (loading.load(NANO, Runtime(engine=name), ["decoder"])["decoder"] for name in ("onnx", "onnx-int8"))
    frame = text, reference.read(NANO)["tokens"][0], np.full(16, 0.3, np.float32)
    np.testing.assert_allclose(fused.logits(*frame), plain.logits(*frame), atol=2e-3)
