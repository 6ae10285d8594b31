"""What the rules know about one file, and how they change it."""

from __future__ import annotations

import ast
import functools
import re
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..scan.code import Code
from ..scan.names import Names
from .edits import Edits, Part, Span
from .prelude import Prelude, imported

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_SCRIPTING = ("torch.jit.script", "torch.jit.script_method")
# A conditional expression needs no brackets directly under these.
_LOOSE = (ast.stmt, ast.keyword, ast.List, ast.Tuple, ast.FormattedValue, ast.withitem)


class Left(NamedTuple):
    """Something that was not rewritten, and what to do about it."""

    cell: int | None
    line: int
    advice: str


def last_name(node: ast.AST | None) -> str:
    """The word that names an expression: `device` of `args.device` or `config["device"]`."""
    if isinstance(node, ast.Subscript):
        return text_of(node.slice) or ""
    return str(getattr(node, "id", None) or getattr(node, "attr", ""))


def text_of(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def keyword(call: ast.Call, name: str | None) -> ast.expr | None:
    return next((given.value for given in call.keywords if given.arg == name), None)


def is_unpacked(call: ast.Call) -> bool:
    return bool(keyword(call, None)) or any(isinstance(arg, ast.Starred) for arg in call.args)


class Context:
    def __init__(self, codes: Sequence[Code], cuda_classes: frozenset[str]) -> None:
        self._names = Names(codes)
        self.nodes = list(self._names.places)
        self.name = functools.cache(self._names.of)
        #: Classes of the project with a `cuda` method of their own.
        self.cuda_classes = cuda_classes
        self.packages = {package for node in self.nodes for package in imported(node)}
        self.calls = [node for node in self.nodes if isinstance(node, ast.Call)]
        self.functions = {node.name: node for node in self.nodes if isinstance(node, FUNCTIONS)}
        #: What is assigned to each name anywhere in the file; None for what is not known.
        self.values: dict[str, list[ast.expr | None]] = {}
        for node in self.nodes:
            if isinstance(node, ast.arg):
                self.values.setdefault(node.arg, []).append(None)
            elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
                parent = self.parent(node)
                value = parent.value if isinstance(parent, (ast.Assign, ast.AnnAssign)) else None
                self.values.setdefault(node.id, []).append(value)
        taken = {
            alias.asname or alias.name
            for node in self.nodes
            if isinstance(node, (ast.Import, ast.ImportFrom))
            for alias in node.names
            if isinstance(node, ast.ImportFrom) or alias.asname in ("time", "contextlib")
        }
        self.prelude = Prelude(codes, {*self.values, *self.functions, *taken})
        self.edits = {code: Edits(code) for code in codes}
        self.changed: set[ast.AST] = set()
        self.needed: set[str] = set()
        self.left: dict[ast.AST, Left] = {}
        #: Code to keep as it is, with the reason to list, if any.
        self.frozen: dict[ast.AST, str] = {node: "" for _, node in self.prelude.present.values()}
        self._freeze_torchscript()

    def _freeze_torchscript(self) -> None:
        scripted = {
            last_name(call.args[0])
            for call in self.calls
            if call.args and last_name(call.func) == "script" and self.name(call.func) in _SCRIPTING
        }
        if scripted - self.functions.keys():
            scripted.add("forward")
        for node in self.nodes:
            if isinstance(node, (*FUNCTIONS, ast.ClassDef)):
                marks = {self.name(mark) for mark in node.decorator_list}
                if node.name in scripted or marks & {*_SCRIPTING, "torch.jit.export"}:
                    self.frozen[node] = "TorchScript reads no globals: use an argument's .device"

    def code(self, node: ast.AST) -> Code:
        return self._names.places[node].code

    def parent(self, node: ast.AST) -> ast.AST | None:
        place = self._names.places[node].parent
        return place.node if place else None

    def around(self, node: ast.AST) -> Iterator[ast.AST]:
        """The node and all that holds it, innermost first."""
        current: ast.AST | None = node
        while current is not None:
            yield current
            current = self.parent(current)

    def leave(self, node: ast.expr | ast.stmt, advice: str) -> None:
        self.left[node] = Left(self.code(node).cell, node.lineno, advice)

    def arguments(self, call: ast.Call) -> Span:
        """All that lies between a call's brackets."""
        code = self.code(call)
        start, end = code.span(call.func)[1], code.span(call)[1]
        opening = re.compile(r"(?:#[^\r\n]*|[^(#])*\(").match(code.text, start)
        return (opening.end() if opening else start), end - 1

    def extended(self, call: ast.Call, added: str) -> list[Part]:
        """A call's arguments, and one more."""
        start, end = self.arguments(call)
        given: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
        if not given:
            return [added, (start, end)]
        code = self.code(call)
        last = max(code.span(argument)[1] for argument in given)
        brackets = re.compile(r"(?:(?:\s|#[^\r\n]*[\r\n])*\))*").match(code.text, last, end)
        last = brackets.end() if brackets else last
        return [(start, last), ", " + added, (last, end)]

    def _quote_within(self, node: ast.expr | ast.stmt) -> str | None:
        """The quote that new text may use. None where a position in an f-string is in doubt."""
        strings = [outer for outer in self.around(node) if isinstance(outer, ast.JoinedStr)]
        if not (strings := [outer for outer in strings if outer is not node]):
            return '"'
        code = self.code(node)
        try:
            found = Code(f"({code.text[slice(*code.span(node))]})").tree.body[0]
        except Exception:
            return None
        if sys.version_info < (3, 12) and ast.dump(getattr(found, "value", found)) != ast.dump(
            node
        ):
            return None
        whole = code.text[slice(*code.span(strings[-1]))]
        # f"{x=}" prints its own source.
        if len(strings) > 1 or re.search(r"=\s*[}!:]", whole):
            return None
        return "'" if whole.endswith('"') else '"'

    def replace(self, node: ast.expr | ast.stmt, *parts: Part, span: Span | None = None) -> None:
        """In new text, `$name` stands for one of the prelude's names."""
        reason = next((self.frozen[n] for n in self.around(node) if n in self.frozen), None)
        quote = self._quote_within(node)
        if reason is not None or quote is None:
            if reason != "":
                self.leave(node, reason or "move this out of the f-string, and port again")
            return
        filled = []
        for part in parts:
            if isinstance(part, str):
                self.needed.update(re.findall(r"\$(\w+)", part))
                part = self.prelude.fill(part).replace('"', quote)
            filled.append(part)
        code = self.code(node)
        self.edits[code].replace(span or code.span(node), *filled)
        self.changed.add(node)

    def replace_loosely(self, node: ast.expr, *parts: Part) -> None:
        """With an expression that binds loosely, in brackets where it needs them."""
        parent = self.parent(node)
        if isinstance(parent, _LOOSE) or (isinstance(parent, ast.Call) and node in parent.args):
            self.replace(node, *parts)
        else:
            self.replace(node, "(", *parts, ")")
