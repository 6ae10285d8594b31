"""The error of a launch. The driver's functions are missing."""

from ..._missing import refuse_other_names


class CUDADriverError(RuntimeError):
    pass


refuse_other_names(globals())
