"""Code without the functions that do not matter, because parsing takes most of the time."""

from __future__ import annotations

import bisect
import re
from collections.abc import Sequence

from .._scan.code import Code, Unreadable

_FUNCTION = re.compile(r"\n( *)def (\w+)\(.*(?:\n+\1[ )].*)*")


def around(code: Code, lines: Sequence[int]) -> Code:
    """For code that is known to compile. What is kept stays at its line and column."""
    text, line, counted = code.python, 1, 0
    if "\r" in text:
        return code

    def emptied(match: re.Match[str]) -> str:
        nonlocal line, counted
        line += text.count("\n", counted, match.start() + 1)
        counted, function = match.start() + 1, match[0]
        length = function.count("\n")
        is_wanted = bisect.bisect_left(lines, line) < bisect.bisect_left(lines, line + length)
        if is_wanted or function.count('"""') % 2 or function.count("'''") % 2:
            return function
        return f"\n{match[1]}def {match[2]}(): 0" + "\n" * (length - 1)

    outline = Code(_FUNCTION.sub(emptied, text))
    try:
        outline.tree  # noqa: B018
    except Unreadable:
        # Indentation did not show where a function ends.
        return code
    return outline
