# The paper's table 4: no depth tokens.
extends: ablation
depth_fusion: none
