"""The fused modules compute what the original ones do. These tests run in fp32 on the CPU."""

import pytest
import torch
import transformers as hf
from torch import nn

from autofly.checkpoint import Checkpoint
from autofly.engines.stage_fusion import fuse_stage
from autofly.model import fusing
from autofly.model.backbones import DepthAnything, FusedVision
from autofly.model.config import Input, Pretrained, Switches
from autofly.model.llm import ActionLLM
from autofly.model.memory import STATE_WIDTH
from support import backbones

NANO_CONFIG = Checkpoint.open("nano").config
IMAGE_INPUT = Input(height=56, width=56, mean=(0.5, 0.5, 0.5), std=(0.5, 0.5, 0.5))
VIT_SIZE = backbones.VIT | {"num_hidden_layers": 3}
TOWER_CONFIGS = [
    hf.SiglipVisionConfig(**VIT_SIZE, intermediate_size=32),
    hf.CLIPVisionConfig(**VIT_SIZE, intermediate_size=32),
    hf.Dinov2Config(**VIT_SIZE),
    hf.Dinov2WithRegistersConfig(**VIT_SIZE, use_swiglu_ffn=True),
]


@pytest.fixture(autouse=True)
def disable_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def perturb_parameters(module):
    """Biases start at 0, and norms and layer scales at 1, where omitting one would not change the output."""
    for parameter in module.parameters():
        parameter.add_(0.1 * torch.randn_like(parameter))
    return module.eval()


def create_images():
    return torch.randint(256, (2, NANO_CONFIG.camera.height, NANO_CONFIG.camera.width, 3), dtype=torch.uint8)


def test_merged_linear_shares_memory_with_its_layers():
    layers = [nn.Linear(4, 6), nn.Linear(4, 2)]
    hidden = torch.randn(3, 4)
    expected = [layer(hidden) for layer in layers]
    merged = fusing.MergedLinear(*layers)
    torch.testing.assert_close(list(merged(hidden)), expected)
    torch.testing.assert_close([layer(hidden) for layer in layers], expected)
    assert layers[1].weight.data_ptr() == merged.weight[6].data_ptr()


@pytest.mark.parametrize(("key_head_count", "one_pass"), [(4, True), (2, False)])
def test_fused_decoder_matches_original_for_instructions_of_different_lengths(key_head_count, one_pass):
    config = NANO_CONFIG.model_copy(update={"switches": Switches(one_pass=one_pass)})
    size = config.llm.model_copy(update={"key_heads": key_head_count})
    llama_config = hf.LlamaConfig(
        vocab_size=config.vocabulary,
        hidden_size=size.width,
        intermediate_size=size.feed_forward,
        num_hidden_layers=size.layers,
        num_attention_heads=size.heads,
        num_key_value_heads=size.key_heads,
    )
    decoder = perturb_parameters(ActionLLM(config, hf.LlamaModel(llama_config)))
    inputs = {
        "words": torch.tensor([[5], [9]]),
        "tokens": torch.randn(2, config.tokens, size.width),
        "state": torch.randn(2, STATE_WIDTH),
    }
    if not one_pass:
        inputs["chosen"] = torch.randint(256, (2, len(decoder.queries) - 1))
    past = torch.randn(2, *size.past(8))
    padding = torch.tensor([0, 5])
    unpadded_rows = [
        {name: value[[row]] for name, value in inputs.items()} | {"past": past[[row], ..., padding[row] :, :]}
        for row in range(2)
    ]
    expected = [decoder(**row) for row in unpadded_rows]

    fused = fuse_stage(decoder)
    assert fused is not decoder
    expected_logits = torch.cat([logits for logits, _ in expected])
    torch.testing.assert_close(fused(**inputs, past=past, padding=padding), expected_logits, atol=1e-4, rtol=0)
    torch.testing.assert_close([fused(**row) for row in unpadded_rows], expected)


@pytest.mark.parametrize("tower_config", TOWER_CONFIGS, ids=lambda config: config.model_type)
def test_fused_tower_matches_original(tower_config):
    pretrained = Pretrained(depth=None, towers=(IMAGE_INPUT,), vision_width=tower_config.hidden_size, bands=2)
    config = NANO_CONFIG.model_copy(update={"pretrained": pretrained})
    vision = perturb_parameters(FusedVision(config, [hf.AutoModel.from_config(tower_config)]))
    images = create_images()
    expected = vision(images)
    fused = fuse_stage(vision)
    with torch.profiler.profile() as profile:
        torch.testing.assert_close(fused(images), expected, atol=1e-4, rtol=0)
    attention_count = sum(event.name == "aten::scaled_dot_product_attention" for event in profile.events())
    assert attention_count == tower_config.num_hidden_layers - 1


def test_fused_depth_anything_matches_original():
    backbone = hf.Dinov2Config(
        **VIT_SIZE | {"num_hidden_layers": 4}, out_indices=[1, 2, 3, 4], reshape_hidden_states=False
    )
    config = hf.DepthAnythingConfig(
        backbone_config=backbone, reassemble_hidden_size=16, neck_hidden_sizes=[4, 4, 8, 8], fusion_hidden_size=8
    )
    model, _ = backbones.depth_anything(config)
    perturb_parameters(model.backbone)
    depth = DepthAnything(NANO_CONFIG.camera, IMAGE_INPUT, model).eval()
    images = create_images()
    expected = depth(images)
    assert expected.std() > 0.01
    torch.testing.assert_close(fuse_stage(depth)(images), expected, atol=1e-4, rtol=0)
