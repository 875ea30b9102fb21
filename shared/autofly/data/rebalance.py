"""The paper's rebalancing (appendix A.2.4). Phase 0 is avoiding obstacles, and phase 1 is seeking the target."""

from itertools import groupby

import numpy as np

from autofly.arrays import Array, Floats

PHASES = 2


def stretches(seeking: Array) -> list[tuple[int, int]]:
    """The phase and the length of each run of frames."""
    return [(int(phase), len(list(frames))) for phase, frames in groupby(seeking.tolist())]


def distribution(phases: Array, lengths: Array) -> Floats:
    """Each phase's share of the frames."""
    return np.asarray(np.bincount(phases, lengths, PHASES) / lengths.sum())


def divergence(shares: Floats) -> float:
    """From the uniform distribution, in nats."""
    occurring = shares[shares > 0]
    return float((occurring * np.log(len(shares) * occurring)).sum())


def weights(shares: Floats, alpha: float) -> Floats:
    """`alpha` is 0 for a uniform target, and 1 for no change. A phase that never occurs has weight 0."""
    wanted = alpha * shares + (1 - alpha) / len(shares)
    return np.asarray(np.divide(wanted, shares, out=np.zeros_like(shares), where=shares > 0))
