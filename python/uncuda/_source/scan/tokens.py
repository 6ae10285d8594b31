"""A rough division of Python into tokens, for text that cannot be given to the parser."""

from __future__ import annotations

import re

_STRING = r'''""".*?"""|\'\'\'.*?\'\'\'|"[^"]*"|'[^']*\''''
_TOKEN = re.compile(
    rf"#[^\r\n]*|(?P<fields>(?i:[ft]r?|r[ft])(?:{_STRING}))|{_STRING}|\w+|\\?(?:\r\n?|\n)|\S", re.S
)
_IN_FIELDS = re.compile(r"\w+|\S")


def without_escapes(text: str) -> str:
    """Of the same length, with no escaped quote, so that a string ends at its next quote."""
    return text.replace("\\\\", "__").replace('\\"', "__").replace("\\'", "__")


def count(text: str, limit: int) -> int:
    """Stops soon after the limit. A comment or a plain string is one, and so is each line end."""
    total = max(text.count("\n"), text.count("\r"))
    for token in _TOKEN.finditer(without_escapes(text)):
        if total > limit:
            break
        if token.lastgroup:
            total += _IN_FIELDS.subn("", token[0], limit + 1)[1]
        elif token[0][-1] not in "\r\n":
            total += 1
    return total


def end_of_statement(unescaped: str, start: int) -> int:
    """Just after the first line end that is outside strings and brackets, and is not escaped."""
    depth = 0
    for token in _TOKEN.finditer(unescaped, start):
        first = unescaped[token.start()]
        depth += (first in "([{") - (first in ")]}")
        if first in "\r\n" and depth <= 0:
            return token.end()
    return len(unescaped)
