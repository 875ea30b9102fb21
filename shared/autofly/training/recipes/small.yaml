# The shipped checkpoint: frozen SigLIP and a grounder, before nano's projector and LLM.
grounding: {}
encoders: nano
pictures: 4000
rounds:
  - {episodes: 900, stride: 3, steps: 1500, rate: 0.002}
  - {episodes: 400, student_share: 0.9, steps: 1500, rate: 0.0015}
  - {episodes: 400, looking: 70, student_share: 1.0, steps: 2200, rate: 0.001}
