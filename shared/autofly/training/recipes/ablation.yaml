# What each ablation is compared with: our form of the model, cloned from whole flights on a short budget.
encoders: nano
drills: false
rebalance: 0.0
rounds:
  - {episodes: 250, steps: 750, rate: 0.0025}
validation_episodes: 0
