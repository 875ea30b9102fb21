# The paper's way on `nano`'s budget: one turn to the guidance, its token order, cloning, and the action loss alone.
encoders: nano
switches: {status: false, tracked_guidance: false, instruction_first: false, one_pass: false, search: false}
auxiliary: false
drills: false
rebalance: 0.0
rounds:
  - {episodes: 1220, steps: 11000, rate: 0.002}
