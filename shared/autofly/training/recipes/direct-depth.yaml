# The paper's table 7c: depth patches enter the LLM with no projection.
extends: ablation
depth_fusion: direct
