# The paper's 7B model, sharded over the processes that torchrun starts. The batch is each one's.
extends: base
llm: llama-2-7b
vision: [dinov2-large-registers, siglip-so400m]
camera: [256, 256]
bands: 16
depth_side: 252
batch: 8
checkpointing: true
shard: true
