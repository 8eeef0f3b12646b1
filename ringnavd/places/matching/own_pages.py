"""Large arrays that give their memory back. The heap would keep it for good, in the pool of the thread that loaded."""

import math
import mmap
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def own_pages(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    """Zeros. A part that is never written takes no memory."""
    pages = mmap.mmap(-1, math.prod(shape) * np.dtype(dtype).itemsize + 1, mmap.MAP_PRIVATE)
    return np.frombuffer(pages, dtype, math.prod(shape)).reshape(shape)
