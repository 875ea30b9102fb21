# Pretrained parts that one consumer GPU can train, with the paper's rates and steps.
llm: smollm2-135m
vision: [dinov2-small, siglip-base]
optimiser: adamw
batch: 32
rebalance: 0.0
rounds:
  - {episodes: 4000, stride: 3, steps: 50000, rate: 0.00002, depth_rate: 0.0001}
  - {episodes: 1000, student_share: 1.0, steps: 30000, rate: 0.00002, depth_rate: 0.0001}
