"""The real backbones' classes at a tiny size with random weights, saved as their publishers save them."""

import numpy as np
import tokenizers
import torch
import transformers as hf
import yaml

from autofly import checkpoint
from autofly.model.prompt import FRAME
from autofly.speed.gpu import random_depth_anything
from autofly.world import language

SMALL = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
VIT = {**SMALL, "image_size": 56, "patch_size": 14}
TEXT = {**SMALL, "intermediate_size": 16, "vocab_size": 8}
SQUARE = {"height": 56, "width": 56}
IMAGENET = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}


def depth_anything(config):
    processor = hf.DPTImageProcessorPil(keep_aspect_ratio=True, ensure_multiple_of=14, **IMAGENET)
    return random_depth_anything(config), processor


def small_with(depth, folder, side=140):
    """`small`, with the Depth Anything in the directory `depth` in place of its depth head."""
    small = checkpoint.Checkpoint.open("small")
    grounding = small.config.grounding.model_copy(update={"depth": str(depth), "depth_side": side})
    changes = {"grounding": grounding, "depth_head": None, "depth_validation": None}
    with checkpoint.writing(folder, small.config.model_copy(update=changes)) as partial:
        for name in small.manifest.files.keys() - {"depth.onnx"}:
            (partial / name).write_bytes(small.read(name))
    return folder


def _models():
    tower = {**VIT, "intermediate_size": 32}
    backbone = hf.Dinov2Config(**VIT | {"num_hidden_layers": 4}, out_indices=[1, 2, 3, 4], reshape_hidden_states=False)
    neck = {"reassemble_hidden_size": 16, "neck_hidden_sizes": [4, 4, 8, 8], "fusion_hidden_size": 8}
    cropping = {"size": {"shortest_edge": 64}, "crop_size": SQUARE}
    return {
        "siglip": (
            hf.SiglipModel(hf.SiglipConfig(vision_config=tower, text_config=TEXT)),
            hf.SiglipImageProcessorPil(size=SQUARE),
        ),
        "clip": (
            hf.CLIPModel(hf.CLIPConfig(vision_config=tower, text_config=TEXT)),
            hf.CLIPImageProcessorPil(**cropping),
        ),
        "dino": (
            hf.Dinov2Model(hf.Dinov2Config(**VIT | {"image_size": 70})),
            hf.BitImageProcessorPil(**cropping, **IMAGENET),
        ),
        "depth": depth_anything(hf.DepthAnythingConfig(backbone_config=backbone, **neck, head_hidden_size=8)),
    }


def tokenizer():
    rng, words = np.random.default_rng(0), tokenizers.ByteLevelBPETokenizer()
    texts = (FRAME.format(language.instruction(rng, None, "car").lower()) for _ in range(300))
    words.train_from_iterator(texts, 900, 1, special_tokens=["<unk>", "<s>", "</s>"], show_progress=False)
    words.post_processor = tokenizers.processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    return hf.PreTrainedTokenizerFast(tokenizer_object=tokenizers.Tokenizer.from_str(words.to_str()), eos_token="</s>")


def llm(vocabulary):
    shape = {"hidden_size": 32, "num_attention_heads": 4, "num_key_value_heads": 2, "intermediate_size": 48}
    return hf.LlamaForCausalLM(hf.LlamaConfig(**SMALL | shape, vocab_size=vocabulary, initializer_range=0.1))


def write(folder):
    """The parts, and `recipe.yaml`, which is `paper` made of them."""
    torch.manual_seed(0)
    words = tokenizer()
    for name, parts in (_models() | {"llm": (llm(len(words)), words)}).items():
        for part in parts:
            part.save_pretrained(folder / name)
    recipe = {
        "extends": "paper",
        **{name: str(folder / name) for name in ("llm", "depth")},
        "vision": [str(folder / name) for name in ("dino", "siglip")],
        "camera": [64, 48],
        "bands": 2,
        "depth_side": 42,
        "validation_episodes": 0,
    }
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    return folder
