"""NumPy arrays over the memory that tasks share."""

from __future__ import annotations

import math
import mmap
from collections.abc import Sequence
from typing import Any

from uncuda._tasks import ContinuousTensor, DataType, _TensorBytes


def shared_array(shape: int | Sequence[int], dtype: Any = "float32") -> Any:
    """Return an array of zeros that children forked later can read and write."""
    import numpy

    extents = (shape,) if isinstance(shape, int) else tuple(shape)
    size = math.prod(extents) * numpy.dtype(dtype).itemsize
    return numpy.ndarray(extents, dtype, mmap.mmap(-1, max(size, 1)))


def as_array(tensor: ContinuousTensor) -> Any:
    """View a descriptor's memory, and keep alive what it does. BFLOAT16 shows as its bits."""
    import numpy

    dtype = "uint16" if tensor.dtype is DataType.BFLOAT16 else tensor.dtype.name.lower()
    memory: Any = _TensorBytes(tensor)
    return numpy.frombuffer(memory, dtype).reshape(tensor.shapes)
