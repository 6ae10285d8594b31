"""The dotted name that an expression stands for, through imports and plain aliases.

`Names(codes).of(node)` answers for any node. `walk` can skip most of a file, and is faster.
"""

from __future__ import annotations

import ast
import bisect
import builtins
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

from uncuda._tables.cuda_names import TABLE

from .code import Code

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda)
_DEFINITIONS = (*_FUNCTIONS, ast.ClassDef)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")
# These come from a star import or another notebook if nothing binds them.
_ASSUMED = ("torch", "os")
_STARRED = {
    "torch.cuda": TABLE.keys(),
    "torch.cuda.amp": {"autocast", "GradScaler", "custom_fwd", "custom_bwd"},
    "torch.utils.cpp_extension": {"CUDAExtension", "load", "load_inline"},
}
_MAX_ALIASES = 20

_T = TypeVar("_T")
#: Cell, line and column.
_Position = tuple[int, int, int]


class _Binding(NamedTuple):
    position: _Position
    #: An imported name, an assigned expression, or None for anything else.
    value: str | ast.expr | None
    unconditional: bool


def _stored(target: ast.AST | None) -> list[str]:
    if isinstance(target, ast.Name):
        return [target.id]
    if isinstance(target, ast.Starred):
        return _stored(target.value)
    if isinstance(target, (ast.Tuple, ast.List)):
        return [name for element in target.elts for name in _stored(element)]
    return []


def _assigned(target: ast.expr, value: ast.expr) -> Iterator[tuple[str, ast.expr | None]]:
    if isinstance(target, ast.Name):
        # As in `except ImportError: apex = None`, which leaves the name its meaning.
        if not (isinstance(value, ast.Constant) and value.value is None):
            yield target.id, value
    elif (
        isinstance(target, ast.Tuple)
        and isinstance(value, ast.Tuple)
        and len(target.elts) == len(value.elts)
    ):
        for pair in zip(target.elts, value.elts, strict=True):
            yield from _assigned(*pair)
    else:
        yield from ((name, None) for name in _stored(target))


def _bound_by(node: ast.AST) -> Sequence[tuple[str, str | ast.expr | None]]:
    if isinstance(node, ast.Assign):
        return [pair for target in node.targets for pair in _assigned(target, node.value)]
    if isinstance(node, (ast.AnnAssign, ast.NamedExpr)):
        return list(_assigned(node.target, node.value)) if node.value else ()
    if isinstance(node, ast.Import):
        tops = ((alias, alias.name.partition(".")[0]) for alias in node.names)
        return [(alias.asname, alias.name) if alias.asname else (top, top) for alias, top in tops]
    if isinstance(node, ast.ImportFrom):
        return [
            (alias.asname or alias.name, None if node.level else f"{node.module}.{alias.name}")
            for alias in node.names
        ]
    if isinstance(node, (ast.For, ast.AsyncFor, ast.AugAssign)):
        return [(name, None) for name in _stored(node.target)]
    if isinstance(node, (ast.With, ast.AsyncWith)):
        return [(name, None) for item in node.items for name in _stored(item.optional_vars)]
    if isinstance(node, ast.match_case):
        captures = (getattr(part, "name", None) for part in ast.walk(node.pattern))
        return [(name, None) for name in captures if name]
    name = getattr(node, "name", None)
    return [(name, None)] if isinstance(name, str) else ()


class Scope:
    """A module, class, function or comprehension. Its bindings are read when first needed."""

    def __init__(
        self, node: ast.AST | None, parent: Scope | None, codes: Sequence[Code] = ()
    ) -> None:
        self.node, self.parent, self._codes = node, parent, codes
        self._at_any_time: dict[str, list[_Binding]] = {}

    def _parameters(self) -> list[str]:
        if isinstance(self.node, _COMPREHENSIONS):
            return [name for loop in self.node.generators for name in _stored(loop.target)]
        if isinstance(self.node, _FUNCTIONS):
            given = self.node.args
            every = (*given.posonlyargs, *given.args, *given.kwonlyargs, given.vararg, given.kwarg)
            return [parameter.arg for parameter in every if parameter]
        return []

    @functools.cached_property
    def bindings(self) -> dict[str, list[_Binding]]:
        found = {name: [_Binding((0, 0, 0), None, True)] for name in self._parameters()}
        outer: list[str] = []
        for code in self._codes:
            body = getattr(self.node or code.tree, "body", None)
            pending = [(node, True) for node in body] if isinstance(body, list) else []
            walruses = code.walrus_lines
            while pending:
                node, unconditional = pending.pop()
                if isinstance(node, (ast.Global, ast.Nonlocal)):
                    outer += node.names
                is_simple = not hasattr(node, "body")
                for name, value in _bound_by(node):
                    start: Any = getattr(node, "pattern", node)
                    where = (start.lineno, start.col_offset)
                    where = (node.end_lineno, node.end_col_offset) if is_simple else where
                    binding = _Binding((code.cell or 0, *where), value, unconditional and is_simple)
                    found.setdefault(name, []).append(binding)
                if isinstance(node, _DEFINITIONS):
                    continue
                if not is_simple or isinstance(node, ast.Match):
                    for block in _BLOCKS:
                        pending += ((child, False) for child in getattr(node, block, ()))
                for field in ("test", "value") if walruses and isinstance(node, ast.stmt) else ():
                    part = getattr(node, field, None)
                    if part and not walruses.isdisjoint(range(part.lineno, part.end_lineno + 1)):
                        inside = ast.walk(part)
                        pending += ((n, False) for n in inside if isinstance(n, ast.NamedExpr))
        for name in outer if self.parent else ():
            if not any(isinstance(binding.value, str) for binding in found.get(name, ())):
                found.pop(name, None)
        for bindings in found.values():
            bindings.sort(key=lambda binding: binding.position)
        return found

    def _distinct(self, name: str) -> list[_Binding]:
        """One binding for each value, since a notebook may import a module in every cell."""
        if name not in self._at_any_time:
            by_value = {binding.value: binding for binding in self.bindings.get(name, ())}
            self._at_any_time[name] = list(by_value.values())
        return self._at_any_time[name]

    @functools.cached_property
    def _starred(self) -> list[str]:
        """The star imports whose names are known, latest first."""
        modules = (str(binding.value)[:-2] for binding in reversed(self.bindings.get("*", ())))
        return [module for module in dict.fromkeys(modules) if module in (*_STARRED, "torch")]

    def _reaching(self, name: str, position: _Position | None) -> list[_Binding]:
        """The bindings that may hold at a position in this scope, or at any time."""
        if position is None:
            return self._distinct(name)
        bindings = self.bindings.get(name, [])
        earlier = []
        end = bisect.bisect_right(bindings, position, key=lambda binding: binding.position)
        for index in reversed(range(end)):
            earlier.append(bindings[index])
            if bindings[index].unconditional or len(earlier) > _MAX_ALIASES:
                break
        return earlier or ([] if isinstance(self.node, ast.ClassDef) else self._distinct(name))

    def _unbound(self, name: str) -> str | None:
        if name in _ASSUMED:
            return name
        for module in self._starred:
            if name in _STARRED.get(module, ()):
                return f"{module}.{name}"
        if hasattr(builtins, name):
            return f"builtins.{name}"
        return f"torch.{name}" if "torch" in self._starred else None

    def _look_up(self, node: ast.Name, cell: int, budget: list[int]) -> str | None:
        scope = self
        position: _Position | None = (cell, node.lineno, node.col_offset)
        while not (bindings := scope._reaching(node.id, position)):
            if scope.parent is None:
                return scope._unbound(node.id)
            if isinstance(scope.node, _FUNCTIONS):
                position = None
            scope = scope.parent
            while isinstance(scope.node, ast.ClassDef) and scope.parent:
                scope = scope.parent
        meanings = set()
        for (bound_in, _, _), value, _ in bindings:
            meaning = scope._name(value, bound_in, budget) if isinstance(value, ast.expr) else value
            if meaning is None:
                return None
            meanings.add(meaning)
        return meanings.pop() if len(meanings) == 1 else None

    def _name(self, node: ast.AST, cell: int, budget: list[int]) -> str | None:
        budget[0] -= 1
        suffix = ""
        while isinstance(node, ast.Attribute):
            suffix = f".{node.attr}{suffix}"
            node = node.value
        if budget[0] < 0 or not isinstance(node, ast.Name):
            return None
        root = self._look_up(node, cell, budget)
        return root and root + suffix

    def name_of(self, node: ast.AST, cell: int | None = None) -> str | None:
        """None unless every binding that may hold agrees. `len` is "builtins.len"."""
        return self._name(node, cell or 0, [_MAX_ALIASES])


class Place(NamedTuple):
    """A node, with what surrounds it."""

    node: ast.AST
    parent: Place | None
    scope: Scope
    code: Code

    def name_of(self, node: ast.AST) -> str | None:
        """For this node, or one near it in the same scope."""
        return self.scope.name_of(node, self.code.cell)

    def nearest(
        self, question: Callable[[Place], _T | None], answers: dict[ast.AST, _T | None]
    ) -> _T | None:
        """The first answer other than None, from this node outwards.

        With the same `answers`, no node is asked twice. A chain of `elif` is as deep as it is long.
        """
        place: Place | None = self
        asked, answer = [], None
        while place and answer is None:
            if place.node in answers:
                answer = answers[place.node]
                break
            asked.append(place.node)
            answer, place = question(place), place.parent
        answers.update(dict.fromkeys(asked, answer))
        return answer


def _children(place: Place) -> list[tuple[ast.AST, Scope]]:
    node, _, scope, code = place
    if isinstance(node, _COMPREHENSIONS):
        inner = Scope(node, scope)
        return [(child, inner) for child in ast.iter_child_nodes(node)]
    if isinstance(node, _DEFINITIONS):
        inner = Scope(node, scope, [code])
        body = node.body if isinstance(node.body, list) else [node.body]
        inside = set(body)
        return [
            (child, inner if child in inside else scope) for child in ast.iter_child_nodes(node)
        ]
    return [(child, scope) for child in ast.iter_child_nodes(node)]


def walk(
    codes: Sequence[Code], lines_of: Callable[[Code], Sequence[int]] | None = None
) -> Iterator[Place]:
    """Every node, parents first, or only those that touch the sorted lines. Raises Unreadable."""
    module = Scope(None, None, codes)
    for code in codes:
        lines = None if lines_of is None else lines_of(code)
        pending = [Place(code.tree, None, module, code)]
        while pending:
            yield (place := pending.pop())
            for child, scope in reversed(_children(place)):
                if lines is not None and (last := getattr(child, "end_lineno", None)):
                    decorators = getattr(child, "decorator_list", None)
                    first = (decorators[0] if decorators else child).lineno  # type: ignore[union-attr]
                    index = bisect.bisect_left(lines, first)
                    if index == len(lines) or lines[index] > last:
                        continue
                if not isinstance(child, ast.expr_context):
                    pending.append(Place(child, place, scope, code))


class Names:
    """For the codes of one file, which share a namespace. Raises Unreadable."""

    def __init__(self, codes: Sequence[Code]) -> None:
        self.places = {place.node: place for place in walk(codes)}

    def of(self, node: ast.AST) -> str | None:
        """Such as "torch.cuda.synchronize" for `T.cuda.synchronize`."""
        return self.places[node].name_of(node)
