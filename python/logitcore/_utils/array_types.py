"""Type aliases for arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.floating[Any]]  # Always float64, which NumPy's own annotations often lose.
type Indices = NDArray[np.intp]
type Integers = NDArray[np.signedinteger[Any]]  # of any width
type Mask = NDArray[np.bool_]
