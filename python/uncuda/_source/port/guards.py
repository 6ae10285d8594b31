"""Tests for CUDA. Each is widened only where the code that it guards can follow."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from .context import Context, last_name, text_of
from .functions import DEFAULT_BACKEND, cuda_function

_OTHER_DEVICES = re.compile(r"\b(mps|xpu|npu|mlu|musa|hpu|xla)\b")
_CUDA_ONLY = (
    "torch.utils.cpp_extension",
    "torch.cuda.",
    "flash_attn",
    "triton",
    "apex",
    "cupy",
    "bitsandbytes",
    "xformers",
)
_TESTS = (ast.BoolOp, ast.UnaryOp, ast.Compare)


def _branch(context: Context, node: ast.AST) -> tuple[ast.AST | None, ast.AST, bool]:
    """What holds the test that a node is part of, the whole test, and whether it is negated."""
    negated = False
    while isinstance(parent := context.parent(node), _TESTS):
        negated ^= isinstance(getattr(parent, "op", None), ast.Not)
        node = parent
    return (parent if getattr(parent, "test", None) is node else None), node, negated


def _guarded(context: Context, node: ast.AST) -> list[ast.AST]:
    branch, test, negated = _branch(context, node)
    taken = getattr(branch, "orelse" if negated else "body", [])
    return [test, *(taken if isinstance(taken, list) else [taken])]


def _unchanged(context: Context, roots: list[ast.AST]) -> Iterator[ast.AST]:
    pending = list(roots)
    while pending:
        if (node := pending.pop()) not in context.changed:
            yield node
            pending += (
                c for c in ast.iter_child_nodes(node) if not isinstance(c, ast.expr_context)
            )


def _is_requirement(context: Context, node: ast.AST) -> bool:
    """`assert test`, or `if not test:` and an end to the program."""
    branch, _, negated = _branch(context, node)
    if isinstance(branch, ast.If) and negated:
        last = branch.body[-1]
        called = getattr(getattr(last, "value", None), "func", None)
        if isinstance(last, ast.Raise):
            return "Skip" not in ast.dump(last)
        return last_name(called) in ("exit", "quit")
    return isinstance(branch, ast.Assert) and not negated


def freeze_choices(context: Context) -> None:
    """Code that chooses between CUDA and other accelerators means what it says."""
    for call in context.calls:
        if cuda_function(context, call) == "is_available":
            branch = _branch(context, call)[0]
            if isinstance(branch, (ast.If, ast.IfExp)):
                for outer in context.around(branch):
                    if not isinstance(outer, (ast.If, ast.IfExp)):
                        break
                    if _OTHER_DEVICES.search(ast.unparse(outer)):
                        reason = "this chooses a device by name: consider torch.accelerator"
                        context.frozen.update(dict.fromkeys(_guarded(context, call), reason))


def _rewrite_available(context: Context, call: ast.Call) -> None:
    if _is_requirement(context, call):
        context.replace(call, "$_device_module.is_available()")
        return
    guarded = _guarded(context, call)
    needs_cuda = any(
        (context.name(node) or "").startswith(_CUDA_ONLY)
        and "is_available" not in (context.name(node) or "")
        for node in _unchanged(context, guarded)
        if isinstance(node, (ast.Attribute, ast.Name))
    )
    # Leaving a guard that places tensors would split the program between two devices.
    places = any(
        node in context.changed and not cuda_function(context, node)
        for root in guarded
        for node in ast.walk(root)
    )
    if needs_cuda and not places:
        context.leave(call, "it guards code that needs CUDA: port that code first")
    else:
        context.replace(call, "$torch.accelerator.is_available()")


def _can_follow(context: Context, node: ast.AST) -> bool:
    """Whether a branch was rewritten, and calls nothing that might need CUDA."""
    guarded = _guarded(context, node)[1:]
    rest = list(_unchanged(context, guarded))
    calls = (context.name(call.func) or "" for call in rest if isinstance(call, ast.Call))
    return any(n in context.changed for root in guarded for n in ast.walk(root)) and all(
        re.match(r"builtins\.print|torch\.(?!cuda|ops|_)", name) for name in calls
    )


def _is_asserted(context: Context, node: ast.AST) -> bool:
    parent = context.parent(node)
    if isinstance(parent, ast.GeneratorExp):
        call = context.parent(parent)
        if isinstance(call, ast.Call) and last_name(call.func) == "all":
            node = call
    return _is_requirement(context, node)


def _rewrite_comparison(context: Context, node: ast.Compare) -> None:
    sides, operator = (node.left, node.comparators[0]), node.ops[0]
    if last_name(sides[0]) == context.prelude.names["_DEVICE"]:
        return
    if text_of(sides[1]) == "nccl" and isinstance(operator, ast.Eq) and _is_asserted(context, node):
        context.replace(sides[1], DEFAULT_BACKEND)
    cuda = next((side for side in sides if text_of(side) == "cuda"), None)
    if cuda is None or not any(re.search("(?i)dev", ast.unparse(side)) for side in sides):
        return
    branch = _branch(context, node)[0]
    normalizes = isinstance(branch, ast.IfExp) and text_of(branch.orelse) == "cpu"
    if isinstance(operator, (ast.Eq, ast.In)) and (
        _is_asserted(context, node) or (normalizes and _can_follow(context, node))
    ):
        context.replace(cuda, "$_DEVICE")
    elif isinstance(operator, ast.Eq) and cuda is sides[1] and _can_follow(context, node):
        context.replace(cuda, '$_DEVICE != "cpu"')


def rewrite(context: Context, node: ast.AST) -> None:
    """After all other rules, and inner tests before outer ones."""
    if isinstance(node, ast.Call) and cuda_function(context, node) == "is_available":
        _rewrite_available(context, node)
    elif isinstance(node, ast.Call) and not node.args and _is_asserted(context, node):
        if context.name(node.func) == "torch.distributed.is_nccl_available":
            context.replace(node, f"$torch.distributed.is_backend_available({DEFAULT_BACKEND})")
        elif last_name(node.func) == "is_pinned":
            excused = context.prelude.names["_DEVICE"] in ast.unparse(context.parent(node) or node)
            if not excused:
                context.replace_loosely(node, node, ' or $_DEVICE == "cpu"')
    elif isinstance(node, ast.Compare) and len(node.ops) == 1:
        _rewrite_comparison(context, node)
    elif isinstance(node, ast.Attribute) and node.attr == "is_cuda":
        if last_name(node.value) in ("self", "args") or isinstance(
            context.parent(node), ast.Compare
        ):
            return
        start, end = context.code(node).span(node)
        receiver = (start, end - len("is_cuda"))
        if _is_asserted(context, node):
            context.replace(node, receiver, "device.type == $_DEVICE")
        elif _can_follow(context, node):
            context.replace(node, receiver, 'device.type == $_DEVICE != "cpu"')
