"""Names for the array types in annotations."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Arrays = dict[str, Array]
Floats = NDArray[np.floating[Any]]
Picture = NDArray[np.uint8]
"""RGB, height x width x 3."""
