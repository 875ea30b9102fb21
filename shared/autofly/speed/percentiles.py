"""How times are stated."""

from collections.abc import Sequence

import numpy as np


def percentiles_ms(seconds: Sequence[float]) -> dict[str, float | None]:
    return {f"p{p}": round(float(np.percentile(seconds, p)) * 1000, 2) if seconds else None for p in (50, 95, 99)}
