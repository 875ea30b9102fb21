"""How many replicas a stage needs. Serve sees no requests, so it is told of busy time and of frames held up."""

import math
from collections.abc import Collection
from typing import Any

TARGET_BUSY = 0.7


def needed(busy: Collection[float], backlog: Collection[float]) -> int:
    """A replica cannot be more than busy, so only the backlog shows how far it is behind. That at most doubles them."""
    behind = min(sum(backlog) / len(backlog) / 2, len(busy))
    return max(1, math.ceil(sum(busy) / TARGET_BUSY + behind))


def policy(context: Any) -> tuple[int, dict[str, Any]]:
    """For Serve's autoscaler, which adds the delays and the bounds."""
    reported = context.aggregated_metrics or {}
    if not reported.get("busy") or not reported.get("backlog"):
        return context.target_num_replicas, {}
    return needed(reported["busy"].values(), reported["backlog"].values()), {}
