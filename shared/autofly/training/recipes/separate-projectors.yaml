# The paper's table 7b: depth and vision each have their own MLP.
extends: ablation
depth_fusion: separate
