# The paper's table 6: the phases as they were flown.
extends: ablation
rebalance: 1.0
