"""`__shared__` variables that have constructors, such as `cuda::barrier`.

nvcc warns, and does not run the constructor. clang rejects them, unless they are in a union.
"""

from __future__ import annotations

import itertools
import re

REJECTION = "initialization is not supported for __shared__ variables"
_DECLARATION = re.compile(
    rb"(?<=[;{}\n]) *(?P<before>(?:(?:static|volatile|alignas\(\w+\)) +)*)"
    rb"__shared__\s(?P<rest>[^;{}=#\"]+);"
)
_IN_UNION = (
    b"static __shared__ union %(union)b_type { __attribute__((device)) %(union)b_type() {} "
    b"__attribute__((device)) ~%(union)b_type() {} struct { %(members)b; } all; } %(union)b;"
)
_REFERENCE = b" static constexpr auto& %b = %b.all.%b;"
_INNERMOST_BRACKETS = re.compile(rb"\([^()]*\)|\[[^\[\]]*\]")
_INNERMOST_ARGUMENTS = re.compile(rb"<[^<>]*>")


def _declarators(declaration: bytes) -> list[list[bytes]]:
    """The words of each, outside brackets."""
    for pattern in (_INNERMOST_BRACKETS, _INNERMOST_ARGUMENTS):
        count = 1
        while count:
            declaration, count = pattern.subn(b" ", declaration)
    return [re.findall(rb"\b(?!__attribute__)\w+", each) for each in declaration.split(b",")]


def in_unions(text: bytes) -> bytes:
    """Each name becomes a constant reference, which lambdas do not capture either."""
    numbers = itertools.count()

    def rewritten(match: re.Match[bytes]) -> bytes:
        members = re.sub(rb"\bstatic\b", b"", match["before"] + match["rest"])
        declarators = _declarators(members)
        if b"extern" in declarators[0] or len(declarators[0]) < 2 or not all(declarators):
            return match[0]
        union = b"uncuda_shared_%d" % next(numbers)
        return _IN_UNION % {b"union": union, b"members": members} + b"".join(
            _REFERENCE % (words[-1], union, words[-1]) for words in declarators
        )

    return _DECLARATION.sub(rewritten, text)
