"""A move to or from a GPU copies. On the CPU it returns the tensor itself, which may change."""

from __future__ import annotations

import ast
import collections
import re
from collections.abc import Iterator

from .context import FUNCTIONS, Context, keyword, last_name, text_of

# These give the same memory.
_VIEWS = {"detach", "numpy", "view", "reshape", "flatten", "squeeze", "unsqueeze", "contiguous"}
_VIEWS |= {"float", "t"}
_WRAPPERS = ("torch.from_numpy", "torch.as_tensor")
# Training changes these in place, out of sight.
_TRAINED = ("weight", "bias", "grad", "running_mean", "running_var")
_COLLECTIONS = ("state_dict", "parameters", "named_parameters", "buffers", "named_buffers")
_KEEPERS = (ast.Assign, ast.AnnAssign, ast.Return, ast.Dict, ast.DictComp, ast.ListComp)
_IN_PLACE = re.compile(r"(?!requires_grad|share_memory)\w*[^_]_")
_DEVICE = re.compile(r"(?i)dev|cpu|cuda|rank|gpu")


def _method(node: ast.AST | None) -> str:
    function = node.func if isinstance(node, ast.Call) else None
    return function.attr if isinstance(function, ast.Attribute) else ""


def _is_move(call: ast.Call) -> bool:
    if _method(call) != "to":
        return _method(call) in ("cpu", "cuda")
    device = call.args[0] if call.args else keyword(call, "device")
    return bool(device and _DEVICE.search(ast.unparse(device)) and not keyword(call, "copy"))


def _owner(context: Context, node: ast.expr) -> ast.expr:
    """What a view, a slice or a moved tensor shares its memory with."""
    while True:
        if isinstance(node, ast.Subscript) or (
            isinstance(node, ast.Attribute) and node.attr in ("data", "T")
        ):
            node = node.value
        elif not isinstance(node, ast.Call):
            return node
        elif node.args and context.name(node.func) in _WRAPPERS:
            node = node.args[0]
        elif isinstance(node.func, ast.Attribute) and (node.func.attr in _VIEWS or _is_move(node)):
            node = node.func.value
        else:
            return node


def _keeper(context: Context, node: ast.AST) -> ast.AST | None:
    """What stores a move's result, or a view of it."""
    while isinstance(parent := context.parent(node), ast.Attribute):
        call = context.parent(parent)
        if parent.attr == "data":
            node = parent
        elif call and _method(call) in _VIEWS:
            node = call
        else:
            return None
    is_kept = isinstance(parent, (*_KEEPERS, ast.Tuple)) or _method(parent) == "append"
    return parent if is_kept else None


def _target(context: Context, move: ast.Call, keeper: ast.AST) -> ast.expr | None:
    statement = context.parent(keeper)
    if isinstance(keeper, ast.Tuple) and isinstance(statement, ast.Assign):
        pairs = zip(getattr(statement.targets[0], "elts", ()), keeper.elts, strict=False)
        return next((name for name, value in pairs if value in context.around(move)), None)
    return keeper.targets[0] if isinstance(keeper, ast.Assign) else getattr(keeper, "target", None)


def _is_trained(context: Context, call: ast.Call) -> bool:
    owner = _owner(context, call)
    if isinstance(owner, ast.Attribute):
        return owner.attr in _TRAINED
    if not isinstance(owner, ast.Name):
        return _method(owner) == "state_dict"
    sources = [*context.values.get(owner.id, ())]
    for outer in context.around(call):
        for loop in [outer] if isinstance(outer, ast.For) else getattr(outer, "generators", ()):
            if any(last_name(name) == owner.id for name in ast.walk(loop.target)):
                is_dict = _method(loop.iter) in ("items", "values")
                source = loop.iter.func.value if is_dict else loop.iter  # type: ignore[union-attr]
                sources += [source, *context.values.get(last_name(source), ())]
    return any(_method(source) in _COLLECTIONS for source in sources)


def _changes(context: Context) -> Iterator[tuple[ast.expr | ast.stmt, ast.expr]]:
    """Each change in place, and the expression that it changes."""
    for node in context.nodes:
        if isinstance(node, ast.AugAssign):
            yield node, node.target
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            if text_of(node.slice) is None:
                yield node, node.value
        elif isinstance(node, ast.Call) and _IN_PLACE.fullmatch(_method(node)):
            assert isinstance(node.func, ast.Attribute)
            is_function = node.args and (context.name(node.func) or "").startswith("torch.")
            yield node, node.args[0] if is_function else node.func.value


def _key(context: Context, node: ast.expr) -> tuple[ast.AST | None, str] | None:
    """A variable within its function, or an attribute anywhere."""
    if isinstance(node, ast.Name):
        return next((n for n in context.around(node) if isinstance(n, FUNCTIONS)), None), node.id
    return (None, ast.unparse(node)) if isinstance(node, ast.Attribute) else None


def _may_follow(context: Context, change: ast.expr | ast.stmt, move: ast.Call) -> bool:
    first, second = ((context.code(n).cell or 0, n.lineno) for n in (move, change))
    loops = {n for n in context.around(move) if isinstance(n, (ast.For, ast.While))}
    return first < second or not loops.isdisjoint(context.around(change))


def _sharing(context: Context, move: ast.Call, keeper: ast.AST) -> list[ast.expr]:
    """The names through which a change would reach another name's tensor."""
    owner = _owner(context, move)
    if (key := _key(context, owner)) is None:
        return []
    if (target := _target(context, move, keeper)) is None:
        return [owner]
    if _key(context, _owner(context, target)) != key:
        return [owner, target]
    # After `x = x.cuda()`, only a caller still holds the original.
    function, name = key
    parameters = function.args.args if isinstance(function, FUNCTIONS) else ()
    return [owner] if any(parameter.arg == name for parameter in parameters) else []


def keep(context: Context) -> None:
    """Makes snapshots of a model copy everywhere, and lists the changes that may now spread."""
    advice = "on the CPU the move at line {} makes no copy: add .clone() if this needs one"
    changes = collections.defaultdict(list)
    for change, changed in _changes(context):
        changes[_key(context, owner := _owner(context, changed))].append(change)
        if isinstance(changed, ast.Call) and _is_move(changed) and _key(context, owner):
            context.leave(change, advice.format(changed.lineno))
    changes.pop(None, None)
    for move in filter(_is_move, context.calls):
        if _method(move) == "cpu" and last_name(context.parent(move)) == "state_dict":
            context.leave(move, "on the CPU this follows the model: keep a copy.deepcopy of it")
        if (keeper := _keeper(context, move)) is None:
            continue
        if _method(move) == "cpu" and not move.args and _is_trained(context, move):
            start = context.code(move).span(move.func)[1] - len("cpu")
            span = (start, context.code(move).span(move)[1])
            if context.code(move).text[slice(*span)] == "cpu()":
                context.replace(move, 'to("cpu", copy=True)', span=span)
            if move not in context.changed:
                context.leave(move, "on the CPU this follows the model: add .clone()")
            continue
        for name in _sharing(context, move, keeper):
            for change in changes.get(_key(context, name), ()):
                is_the_store = change is _target(context, move, keeper)
                if not is_the_store and _may_follow(context, change, move):
                    context.leave(change, advice.format(move.lineno))
