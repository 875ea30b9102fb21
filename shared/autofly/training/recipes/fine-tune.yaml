# `nano`, taught further with your data sets. The depth projector's rate is five times the rest's, as in the paper.
init: nano
rounds:
  - {episodes: 200, student_share: 1.0, steps: 1500, rate: 0.0002, depth_rate: 0.001}
rebalance: 0.5
