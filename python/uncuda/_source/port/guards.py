"""Tests for CUDA. Each is widened only where the code that it guards can follow."""

from __future__ import annotations

import ast
import re

from .context import Context, Tree, cuda_function, last_name, text_of
from .functions import DEFAULT_BACKEND

_OTHER_DEVICES = r"\b(mps|xpu|npu|mlu|musa|hpu|xla)\b"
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
_CHOICES = (ast.If, ast.IfExp)


def _branch(context: Context, node: ast.AST) -> tuple[ast.AST | None, ast.AST, bool]:
    """What holds the test that a node is part of, the whole test, and whether it is negated."""
    negated = False
    while isinstance(parent := context.parent(node), _TESTS):
        negated ^= isinstance(getattr(parent, "op", None), ast.Not)
        node = parent
    return (parent if getattr(parent, "test", None) is node else None), node, negated


def _guarded(context: Context, node: ast.AST) -> tuple[ast.AST, Tree]:
    """The whole test, and the code that runs if the node is true."""
    branch, test, negated = _branch(context, node)
    return test, getattr(branch, "orelse" if negated else "body", ())


# The next four are questions for `Context.holds`. Its answers last, since guarded code has had all
# of its changes by the time that its test is reached.


def _is_changed(context: Context, node: ast.AST) -> bool | None:
    return node in context.changed or None


def _places(context: Context, node: ast.AST) -> bool:
    return node in context.placing


def _needs_cuda(context: Context, node: ast.AST) -> bool | None:
    if node in context.changed:
        return False
    name = (context.name(node) or "") if isinstance(node, (ast.Attribute, ast.Name)) else ""
    return (name.startswith(_CUDA_ONLY) and "is_available" not in name) or None


def _may_call_cuda(context: Context, node: ast.AST) -> bool | None:
    if node in context.changed:
        return False
    if not isinstance(node, ast.Call):
        return None
    return (
        not re.match(r"builtins\.print|torch\.(?!cuda|ops|_)", context.name(node.func) or "")
        or None
    )


def _is_requirement(context: Context, node: ast.AST) -> bool:
    """`assert test`, or `if not test:` and an end to the program."""
    branch, _, negated = _branch(context, node)
    if isinstance(branch, ast.If) and negated:
        last = branch.body[-1]
        called = getattr(getattr(last, "value", None), "func", None)
        if isinstance(last, ast.Raise):
            return not context.mentions(last, "Skip")
        return last_name(called) in ("exit", "quit")
    return isinstance(branch, ast.Assert) and not negated


def _start_of_chain(context: Context, node: ast.AST) -> ast.AST | None:
    return None if isinstance(context.parent(node), _CHOICES) else node


def freeze_choices(context: Context) -> None:
    """Code that chooses between CUDA and other accelerators means what it says."""
    reason = "this chooses a device by name: consider torch.accelerator"
    calls = (call for call in context.calls if cuda_function(context, call) == "is_available")
    for (branch, _, _), call in {_branch(context, call): call for call in calls}.items():
        chain = context.nearest(branch, _start_of_chain) if isinstance(branch, _CHOICES) else None
        if chain and context.mentions(chain, _OTHER_DEVICES):
            test, taken = _guarded(context, call)
            parts = [test, taken] if isinstance(taken, ast.AST) else [test, *taken]
            context.frozen.update(dict.fromkeys(parts, reason))


def _rewrite_available(context: Context, call: ast.Call) -> None:
    if _is_requirement(context, call):
        context.replace(call, "$_device_module.is_available()")
        return
    test, taken = _guarded(context, call)
    needs_cuda = context.holds(test, _needs_cuda) or context.holds(taken, _needs_cuda)
    # Leaving a guard that places tensors would split the program between two devices.
    places = test in context.placing or context.holds(taken, _places)
    if needs_cuda and not places:
        context.leave(call, "it guards code that needs CUDA: port that code first")
    else:
        context.replace(call, "$torch.accelerator.is_available()")


def _can_follow(context: Context, node: ast.AST) -> bool:
    """Whether a branch was rewritten, and calls nothing that might need CUDA."""
    _, taken = _guarded(context, node)
    return context.holds(taken, _is_changed) and not context.holds(taken, _may_call_cuda)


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
    if cuda is None or not any(context.mentions(side, "(?i)dev") for side in sides):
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
            excused = context.mentions(
                context.parent(node) or node, context.prelude.names["_DEVICE"]
            )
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
