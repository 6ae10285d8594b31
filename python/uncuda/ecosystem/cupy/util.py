"""The name of `_util` before CuPy 8."""

from .._missing import refuse_other_names
from ._util import clear_memo, memoize

__all__ = ["clear_memo", "memoize"]

refuse_other_names(globals())
