"""Pure arithmetic on columns of numbers. Nothing here knows a record or a run."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Scale = tuple[float, float] | None
"""Where a number can lie, if that is known."""
