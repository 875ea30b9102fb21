# The shipped checkpoint's policy, from nothing, on its own encoders.
encoders: nano
rounds:
  - {episodes: 2700, stride: 3, steps: 3500, rate: 0.0025}
  - {episodes: 500, student_share: 0.8, steps: 2500, rate: 0.002}
  - {episodes: 650, student_share: 1.0, steps: 5000, rate: 0.0015}
