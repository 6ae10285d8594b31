"""Inserting `uncuda.activate()` before a file's first statement."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from ..scan.code import Code
from .edits import Edits, newline_of
from .prelude import first_line, imported, insert_lines

_ACTIVATION = "import uncuda\n\nuncuda.activate()\n"
_ACTIVE = re.compile(r"^[^#\r\n]*\b(uncuda|ascend_compat)\.activate\(", re.M)


def _inserted(code: Code, header: list[ast.stmt], first: ast.stmt) -> str:
    edits = Edits(code)
    if header and header[-1].end_lineno == first.lineno:
        gap = (code.span(header[-1])[1], code.span(first)[0])
        edits.replace(gap, f"\n{_ACTIVATION}".replace("\n", newline_of(code)))
    else:
        insert_lines(code, edits, first_line(first) - 1, _ACTIVATION + "\n")
    return edits.text()


def rewrite(codes: Sequence[Code]) -> list[str]:
    texts = [code.text for code in codes]
    if any(_ACTIVE.search(text) for text in texts):
        return texts
    for index, code in enumerate(codes):
        # A notebook's first cells may be installing uncuda.
        if code.cell and code.python != code.text and not any(map(imported, code.tree.body)):
            continue
        if code.text.lstrip().startswith("%%writefile"):
            continue
        body = code.tree.body
        count = int(ast.get_docstring(code.tree) is not None)
        while count < len(body) and imported(body[count]) == {"__future__"}:
            count += 1
        if code.python != code.text:
            count = next(at for at, node in enumerate(body) if imported(node))
        if count < len(body):
            texts[index] = _inserted(code, body[:count], body[count])
            break
    return texts
