# The shipped checkpoint with its encoders, from nothing.
extends: nano
encoders: null
perception:
  - {depth_steps: 14000, vision_steps: 14000, rate: 0.003, varied: false}
  - {depth_steps: 8500, vision_steps: 10000, rate: 0.002}
