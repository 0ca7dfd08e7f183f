"""Array annotations. The digit is the number of dimensions, which compiled records rely on."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

F1 = Annotated[Floats, "float64", 1]
F2 = Annotated[Floats, "float64", 2]
F3 = Annotated[Floats, "float64", 3]
I1 = Annotated[Ints, "int64", 1]
I2 = Annotated[Ints, "int64", 2]
B1 = Annotated[Bools, "bool", 1]
