# The paper's table 5: the pretrained vision encoder in place of the depth projector.
extends: ablation
depth_fusion: encoder
