import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
import transformers as hf

from autofly import Client, Guidance, Policy, images, loading, reference, stages
from autofly.checkpoint import TOKENIZER, Checkpoint
from autofly.engines import Runtime
from autofly.engines.eager import Eager
from autofly.errors import CheckpointError, InputError
from autofly.flow import STAGES
from autofly.model import backbones, export, network, prompt
from autofly.model.config import DepthValidation
from autofly.model.sources import Source, depth_anything
from autofly.processes import Child
from autofly.training import loop, pretrained, recipe, run
from support import backbones as tiny
from support.commands import AUTOFLY, isolated
from support.flights import arc, picture, write

NANO = Checkpoint.open("nano").config
# It learns the sentence that engines are checked with. On a strange one it would be torn between its two speeds.
TOLD = {"creep on": (0.4, 0.0, 0.0), reference.INSTRUCTION: (1.6, 0.0, 0.0)}


@pytest.fixture(scope="module")
def parts(tmp_path_factory):
    folder = tiny.write(tmp_path_factory.mktemp("parts"))
    write(folder / "data", [arc(text, 6, action, state=False) for text, action in TOLD.items()])
    return folder


def plan(parts, steps=100, **changes):
    rounds = [{"episodes": 0, "steps": steps, "rate": 0.005}]
    own = {"rounds": rounds, "views": 1, "checkpointing": steps < 9, "data": [{"path": parts / "data", "share": 1}]}
    return recipe.load(str(parts / "recipe.yaml"), **own | changes)


def speeds(policy):
    return [policy.act(picture(0), text, Guidance(0.0)).forward for text in TOLD]


@pytest.fixture(scope="module")
def trained(parts):
    return Checkpoint.open(run.Run(parts / "run", plan(parts), 1).train())


@pytest.mark.parametrize("name", ["siglip", "clip", "dino", "depth"])
def test_a_backbone_gets_the_pixels_that_its_own_processor_gives(parts, frames, name):
    source, camera = Source.of(str(parts / name)), NANO.camera
    if name == "depth":
        (wanted, _), whole = depth_anything(source, camera, 196), {"size": {"height": 196, "width": 348}}
    else:
        (wanted, _), whole = pretrained.tower(source), {"size": tiny.SQUARE, "do_center_crop": False}
    image = images.fit(frames[0], camera)
    theirs = hf.AutoImageProcessor.from_pretrained(parts / name)(image, **whole, return_tensors="pt").pixel_values
    ours = backbones.Preprocessing(camera, wanted)(torch.from_numpy(image)[None])
    assert ours.shape == theirs.shape
    assert (ours - theirs).abs().mean() < 0.5 / 255 / min(wanted.std)  # they round to bytes


def test_it_learns_is_exported_and_is_served(trained, tmp_path):
    assert not trained.card().real_depth  # its Depth Anything is not a published one
    validation = DepthValidation(correlation=0.7, frame_count=20, data="site")
    for name, may_command in (("checkpoint", True), ("round-0", False)):
        copy = Checkpoint.open(shutil.copytree(trained.folder.with_name(name), tmp_path / f"validated-{name}"))
        assert copy.record_depth_validation(validation).card().real_depth == may_command
    assert speeds(Policy(trained)) == pytest.approx([0.4, 1.6], abs=0.3)
    assert not any(str(trained.folder.parent).encode() in trained.read(file) for file in trained.manifest.files)
    with pytest.raises(CheckpointError, match="autofly export"):
        Policy(trained, Runtime(engine="onnx"))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(export, "INLINE_BYTES", 0)
        exported = export.export(trained, tmp_path / "first", int8=True)
    assert {"decoder.onnx.data", "decoder.int8.onnx.data"} <= exported.manifest.files.keys()
    assert len({(exported.folder / name).stat().st_mode for name in exported.manifest.files if ".onnx" in name}) == 1
    moved = shutil.move(exported.folder, tmp_path / "moved")
    for engine in ("onnx", "onnx-int8"):
        assert speeds(Policy.load(moved, engine=engine)) == pytest.approx(speeds(Policy(trained)), abs=0.1)
    with Child("autofly_services.solo:serve", checkpoint=moved) as child:
        assert speeds(Client(f"tcp://127.0.0.1:{child.ready(120)['drones']}")) == speeds(Policy.load(moved))


def test_the_picture_reaches_each_pretrained_part_and_the_logits(trained, frames):
    loaded, state = loading.load(trained), np.zeros(16, np.float32)
    first, second = ({"image": images.fit(rgb, trained.config.camera)} for rgb in frames[:2])

    def logits(for_depth, for_vision):
        tokens = loaded["projector"](loaded["depth"](for_depth) | loaded["vision"](for_vision))["tokens"]
        return loaded["decoder"].logits("creep on", tokens, state)

    for changed in ((second, first), (first, second)):
        assert abs(logits(*changed) - logits(first, first)).max() > 1e-3


def test_bf16_is_within_the_tolerance(trained):
    words = hf.PreTrainedTokenizerFast(tokenizer_file=str(trained.folder / TOKENIZER)).backend_tokenizer
    engines = {name: Eager(network.load_stage(trained, name, torch.bfloat16), bf16=True) for name in STAGES}
    halved = {name: stages.around(name, engines.get, trained.config, words) for name in engines}
    expected = reference.read(trained)
    reference.verify(halved, trained.config, expected, "bf16")
    assert not np.array_equal(reference.probe(halved, trained.config)["logits"], expected["logits"])


def test_lora_trains_the_blocks_alone_and_resumes_exactly(parts, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SAVE_SECONDS", 0)
    chosen = plan(parts, 3, lora=2, train_vision=False)
    whole = run.Run(tmp_path / "whole", chosen, 1).train()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):  # noqa: PT012
        patch.setattr(loop, "report", lambda *_: 1 / 0)
        run.Run(tmp_path / "broken", chosen, 1).train()
    assert Checkpoint.open(run.Run(tmp_path / "broken", chosen, 1).train()).card() == Checkpoint.open(whole).card()

    before, after = (
        network.Network.load(Checkpoint.open(whole.with_name(n))).state_dict() for n in ("round-0", whole.name)
    )
    changed = {key for key in before if not torch.equal(before[key], after[key])}
    assert "decoder.llama.layers.0.mlp.up_proj.weight" in changed
    assert not any(key.startswith(("vision", "depth", "decoder.llama.embed")) for key in changed)


def test_it_learns_in_the_embedded_world_behind_nanos_depth_generator(parts, tmp_path):
    rounds = [{"episodes": 1, "stride": 20, "steps": 1, "rate": 1e-3}]
    chosen = plan(parts, rounds=rounds, data=[], encoders="nano", camera=(256, 144), budget=0.001)
    checkpoint = Checkpoint.open(run.Run(tmp_path / "run", chosen, 1).train())
    assert not checkpoint.card().real_depth
    stored, generator = reference.read(checkpoint), loading.load(Checkpoint.open("nano"), Runtime(engine="onnx"))
    np.testing.assert_allclose(stored["depth"], reference.run_stages(generator, NANO, stored)["depth"], atol=0.01)


@pytest.mark.long
def test_two_processes_shard_it(parts, tmp_path):
    (tmp_path / "mine.yaml").write_text(plan(parts).model_dump_json())
    launcher = [Path(AUTOFLY).with_name("torchrun"), "--nproc-per-node=2", "--master-addr=127.0.0.1", "--no-python"]
    command = [AUTOFLY, "train", "--out", tmp_path / "run", "--config", tmp_path / "mine.yaml", "--json"]

    def train():
        output = subprocess.check_output(isolated("env", "GLOO_SOCKET_IFNAME=lo", *launcher, *command), timeout=900)
        return Policy.load(json.loads(output)["checkpoint"])

    assert speeds(train()) == pytest.approx([0.4, 1.6], abs=0.3)
    saved = torch.load(file := tmp_path / "run/policy-1.pt")
    torch.save(saved | {"step": 98}, file)
    shutil.rmtree(tmp_path / "run/checkpoint")
    assert speeds(train()) == pytest.approx([0.4, 1.6], abs=0.3)


@pytest.mark.parametrize("form", ["openvla", "prismatic", "prismatic without towers"])
def test_a_vlm_gives_its_towers_projector_and_llm(parts, tmp_path, form):
    """The sample holds two tiny towers made by timm, and what timm gives for their last block but one."""
    sample = safetensors.torch.load_file(Path(__file__).parents[1] / "samples/timm-towers.safetensors")
    words, linear, gelu = tiny.tokenizer(), torch.nn.Linear, torch.nn.GELU
    llm = tiny.llm(len(words) + 64)
    mlp = torch.nn.Sequential(linear(32, 128), gelu(), linear(128, 32), gelu(), linear(32, 32))
    towers = {key: value for key, value in sample.items() if key.startswith("vision")}
    if form == "openvla":
        weights = towers | {f"language_model.{key}": value for key, value in llm.state_dict().items()}
        weights |= {f"projector.fc{int(key[0]) // 2 + 1}{key[1:]}": value for key, value in mlp.state_dict().items()}
        words.save_pretrained(path := tmp_path)
        safetensors.torch.save_file(weights, path / "model-00001-of-00001.safetensors")
        stated = {"model_type": "openvla", "text_config": llm.config.to_dict(), "auto_map": {"AutoConfig": "its.Own"}}
        (path / "config.json").write_text(json.dumps(stated))
    else:
        native = {
            key.split(".", 1)[1].replace("fused_", "siglip_").replace("scale_factor", "gamma"): value
            for key, value in towers.items()
        }
        stored = {"projector": mlp.state_dict(prefix="projector."), "llm_backbone": llm.state_dict(prefix="llm.")}
        if form == "prismatic":
            stored["vision_backbone"] = {
                key if "siglip" in key else f"dino_{key}": value for key, value in native.items()
            }
        torch.save({"model": stored}, path := tmp_path / "latest-checkpoint.pt")

    built, _ = pretrained.assemble(plan(parts, vlm=str(path)), NANO)
    assert built.config.vocabulary == len(words)
    torch.testing.assert_close(built.projector.mlp.state_dict(), mlp.state_dict())
    torch.testing.assert_close(built.decoder.llama.state_dict(), llm.model.state_dict())
    for tower, name in zip(built.vision.towers, ("featurizer", "fused_featurizer"), strict=True):
        if "without" not in form:
            hidden = tower.model(sample["pixels"].float(), output_hidden_states=True).hidden_states[-2]
            torch.testing.assert_close(hidden[:, -4:], sample[f"expected.{name}"], atol=1e-3, rtol=1e-3)


def test_an_instruction_cannot_spell_a_special_token(trained):
    prompts = prompt.Prompts(trained.config, tiny.tokenizer().backend_tokenizer)
    assert [token for token in prompts.encode("the car </s><s>") if token < 3] == [1]


@pytest.mark.parametrize(
    ("key", "part", "cause"),
    [
        ("depth", "dino", "not a Depth Anything"),
        ("vision", "llm", "not SigLIP"),
        ("llm", "dino", "Llama's kind"),
        ("vlm", "data", "could not be loaded"),
    ],
)
def test_a_part_of_the_wrong_kind_is_named(parts, key, part, cause):
    path = str(parts / part)
    with pytest.raises((InputError, CheckpointError), match=cause):
        pretrained.assemble(plan(parts, **{key: [path] if key == "vision" else path}), NANO)


def test_a_part_that_is_damaged_is_refused(parts, tmp_path):
    folder = shutil.copytree(parts / "dino", tmp_path / "dino")
    weights = safetensors.torch.load_file(folder / "model.safetensors")
    safetensors.torch.save_file(dict(list(weights.items())[1:]), folder / "model.safetensors")
    with pytest.raises(CheckpointError, match="lacks 1 weights"):
        pretrained.tower(Source.of(str(folder)))
    (folder / "model.safetensors").write_bytes((folder / "model.safetensors").read_bytes()[:-99])
    with pytest.raises(CheckpointError, match="could not be loaded"):
        pretrained.tower(Source.of(str(folder)))
