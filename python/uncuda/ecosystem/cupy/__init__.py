"""CuPy's raw kernels, on the virtual GPU. Activation also offers it as `cupy`."""

from numpy import (
    bool_,
    complex64,
    complex128,
    double,
    dtype,
    float16,
    float32,
    float64,
    half,
    int8,
    int16,
    int32,
    int64,
    intc,
    intp,
    longlong,
    single,
    uint8,
    uint16,
    uint32,
    uint64,
    uintc,
    uintp,
    ulonglong,
)

from uncuda._tables.packages import SUPPLIED as _SUPPLIED

from .._missing import refuse_other_names
from . import _util, cuda, util
from ._arrays import (
    array,
    asarray,
    ascontiguousarray,
    asnumpy,
    empty,
    empty_like,
    from_dlpack,
    fromDlpack,
    ndarray,
    zeros,
    zeros_like,
)
from ._raw import RawKernel, RawModule
from ._util import clear_memo, memoize
from .cuda import is_available

__version__ = _SUPPLIED["cupy"].version
__all__ = [
    "RawKernel",
    "RawModule",
    "_util",
    "array",
    "asarray",
    "ascontiguousarray",
    "asnumpy",
    "bool_",
    "clear_memo",
    "complex64",
    "complex128",
    "cuda",
    "double",
    "dtype",
    "empty",
    "empty_like",
    "float16",
    "float32",
    "float64",
    "fromDlpack",
    "from_dlpack",
    "half",
    "int8",
    "int16",
    "int32",
    "int64",
    "intc",
    "intp",
    "is_available",
    "longlong",
    "memoize",
    "ndarray",
    "single",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "uintc",
    "uintp",
    "ulonglong",
    "util",
    "zeros",
    "zeros_like",
]

refuse_other_names(globals())
