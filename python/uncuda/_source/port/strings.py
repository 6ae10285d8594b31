"""Strings and indices that name a device, told from look-alikes by where they go."""

from __future__ import annotations

import ast
import re

from .context import FUNCTIONS, Context, keyword, last_name, text_of
from .edits import Part

#: Libraries with a "cuda" of their own, which says nothing about torch's accelerator.
FOREIGN = frozenset({
    "catboost", "ctranslate2", "cupy", "dgl", "faster_whisper", "jax", "jittor", "lightgbm",
    "megengine", "mxnet", "numba", "oneflow", "onnxruntime", "paddle", "pycuda", "taichi", "tvm",
    "warp", "whisperx", "xgboost",
})  # fmt: skip
_DEVICE_WORD = re.compile(r"(?i)(\w*_)?(dev|devices?(_(type|str|name|map))?|map_location)\d*")
_DEVICE_FIRST = ("to", "cuda", "device", "Generator", "autocast", "GradScaler", "init_device_mesh")
_INDEX_WORD = re.compile(r"(\w*_)?(rank|gpu_id)")


def _is_device_word(word: str | None) -> bool:
    return bool(word and _DEVICE_WORD.fullmatch(word))


def _parameters_of(context: Context, function: str) -> list[str]:
    given = context.functions[function].args
    return [p.arg for p in (*given.posonlyargs, *given.args) if p.arg not in ("self", "cls")]


def _lambdas_take_device(context: Context) -> dict[int, bool]:
    """For each position, whether all the lambdas with a parameter there do."""
    takes: dict[int, bool] = {}
    for node in context.nodes:
        for index, parameter in enumerate(node.args.args if isinstance(node, ast.Lambda) else ()):
            takes[index] = takes.get(index, True) and _holds_device(context, parameter.arg)
    return takes


def _takes_device(context: Context, call: ast.Call, argument: ast.AST) -> bool:
    callee, word = context.name(call.func) or "", last_name(call.func)
    if callee.partition(".")[0] in FOREIGN or callee.startswith("torch.cuda."):
        return False
    if isinstance(argument, ast.keyword):
        if word == "add_argument" and argument.arg == "default":
            options = ((text_of(arg) or "").lstrip("-").replace("-", "_") for arg in call.args)
            return any(map(_is_device_word, options))
        is_option = word in ("field", "Field", "Option") and argument.arg == "default"
        return _is_device(context, call) if is_option else _is_device_word(argument.arg)
    if (index := context.index(call.args, argument)) is None:
        return False
    if word in context.functions and not callee.startswith("torch."):
        names = context.once(_parameters_of, word)
        return index < len(names) and _holds_device(context, names[index])
    # A variable may hold any of the file's lambdas.
    is_variable = isinstance(call.func, ast.Name) and word in context.values
    if is_variable and context.once(_lambdas_take_device).get(index):
        return True
    if word in ("get", "getenv", "pop") and index == 1:
        return _is_device_word(text_of(call.args[0]))
    if callee == "torch.load":
        return index == 1
    return index == 0 and (word in _DEVICE_FIRST or word == "set_default_device")


def _destinations(context: Context) -> set[str]:
    return {
        last_name(value)
        for call in context.calls
        for value in (
            keyword(call, "device"),
            keyword(call, "map_location"),
            *call.args[: last_name(call.func) in ("to", "device")],
        )
    } - {""}


def _holds_device(context: Context, name: str) -> bool:
    """By its name, or because the file moves something to it."""
    return _is_device_word(name) or name in context.once(_destinations)


def _defaults(context: Context, given: ast.arguments) -> dict[ast.AST | None, str]:
    """The parameter that each default value is for."""
    positional = reversed([*given.posonlyargs, *given.args])
    pairs = [
        *zip(positional, reversed(given.defaults), strict=False),
        *zip(given.kwonlyargs, given.kw_defaults, strict=True),
    ]
    return {value: parameter.arg for parameter, value in pairs}


def _is_device(context: Context, node: ast.AST) -> bool:
    return bool(context.nearest(node, _goes_to_device))


def _goes_to_device(context: Context, node: ast.AST) -> bool | None:
    """None if it goes where its parent does."""
    parent = context.parent(node)
    if isinstance(parent, ast.keyword):
        call = context.parent(parent)
        return isinstance(call, ast.Call) and _takes_device(context, call, parent)
    if isinstance(parent, ast.Call):
        return _takes_device(context, parent, node)
    if isinstance(parent, ast.IfExp):
        return False if node is parent.test else None
    if isinstance(parent, ast.BoolOp):
        return None
    if isinstance(parent, (ast.Assign, ast.AnnAssign)) and node is parent.value:
        targets = parent.targets if isinstance(parent, ast.Assign) else [parent.target]
        # The members of an enumeration are choices.
        holder = context.parent(parent)
        if any(last_name(base).endswith("Enum") for base in getattr(holder, "bases", ())):
            return False
        words = (last_name(target) for target in targets if not context.mentions(target, "environ"))
        return any(_holds_device(context, word) for word in words)
    if isinstance(parent, ast.arguments):
        return _holds_device(context, context.once(_defaults, parent).get(node, ""))
    if isinstance(parent, ast.Dict):
        at = context.index(parent.values, node)
        key = None if at is None else text_of(parent.keys[at])
        return None if key == "" else _is_device_word(key)
    if isinstance(parent, ast.Return):
        function = context.enclosing(node, *FUNCTIONS)
        return function is not None and _is_device_word(function.name)
    if isinstance(parent, (ast.Tuple, ast.List)):
        loop = context.parent(parent)
        if isinstance(loop, (ast.For, ast.comprehension)):
            return _holds_device(context, last_name(loop.target))
        if isinstance(loop, ast.Assign) and isinstance(names := loop.targets[0], ast.Tuple):
            at = context.index(parent.elts, node) or 0
            return any(_holds_device(context, last_name(name)) for name in names.elts[at : at + 1])
    return None if isinstance(parent, ast.ListComp) and node is parent.elt else False


def _index_in(node: ast.expr) -> Part | None:
    """The index of "cuda:0", f"cuda:{i}", "cuda:%d" % i, "cuda:" + i or "cuda:{}".format(i)."""
    index: ast.expr | None = None
    if match := re.fullmatch(r"cuda:(0|[1-9][0-9]*)", text_of(node) or ""):
        return match[1]
    if isinstance(node, ast.JoinedStr) and len(node.values) == 2:
        prefix, field = node.values
        if text_of(prefix) == "cuda:" and isinstance(field, ast.FormattedValue):
            is_plain = field.conversion == -1 and not field.format_spec
            # As text, since positions inside f-strings are not reliable.
            source = ast.unparse(field.value)
            if is_plain and not re.search(r'["$]|current_device', source):
                return source
    elif isinstance(node, ast.BinOp):
        formats = ("cuda:",) if isinstance(node.op, ast.Add) else ("cuda:%d", "cuda:%s", "cuda:%i")
        index = node.right if text_of(node.left) in formats else None
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        is_format = node.func.attr == "format" and len(node.args) == 1
        if is_format and text_of(node.func.value) in ("cuda:{}", "cuda:{0}", "cuda:{:d}"):
            index = node.args[0]
    return None if isinstance(index, (ast.Tuple, ast.Starred)) else index


def is_index(context: Context, node: ast.expr | None, depth: int = 3) -> bool:
    if isinstance(node, ast.Constant):
        return type(node.value) is int
    if isinstance(node, ast.Call):
        return context.name(node.func) in ("builtins.int", "torch.cuda.current_device")
    return isinstance(node, ast.Name) and depth > 0 and context.once(_holds_index, node.id, depth)


def _holds_index(context: Context, name: str, depth: int) -> bool:
    values = context.values.get(name, ())
    return bool(values) and all(is_index(context, value, depth - 1) for value in values)


def rewrite_string(context: Context, node: ast.expr) -> None:
    is_bare, index = text_of(node) == "cuda", _index_in(node)
    if not (is_bare or index) or isinstance(context.parent(node), ast.JoinedStr):
        return
    if not _is_device(context, node):
        return
    if index:
        context.replace(node, "$_device_at(", index, ")")
    else:
        context.replace(node, "$_DEVICE")


def rewrite_indices(context: Context, call: ast.Call) -> None:
    """A bare index means the accelerator, and fails where there is none."""
    callee = context.name(call.func) or ""
    moves = isinstance(call.func, ast.Attribute) and call.func.attr == "to"
    if callee == "torch.device" and len(call.args) == 2 and text_of(call.args[0]) == "cuda":
        if is_index(context, call.args[1]):
            context.replace(call, call.func, "($_device_at(", call.args[1], "))")
        return
    is_torch = callee.startswith("torch.") and not re.match(r"torch\.(cuda|accelerator)\.", callee)
    first = call.args[: moves or (callee == "torch.device" and len(call.args) == 1)]
    for value in (*first, keyword(call, "device") if moves or is_torch else None):
        if isinstance(value, ast.Call) and context.name(value.func) == "torch.cuda.current_device":
            context.replace(value, "$_DEVICE")
        elif value and (is_index(context, value) or _INDEX_WORD.fullmatch(last_name(value))):
            context.replace(value, "$_device_at(", value, ")")
