"""The functions of torch.cuda, mixed precision and process groups."""

from __future__ import annotations

import ast
import re

from .context import Context, cuda_function, is_unpacked, keyword, last_name, text_of
from .edits import Part, newline_of

_MIRRORED = ("synchronize", "Stream", "stream", "current_stream", "default_stream", "set_stream")
_RANDOM = ("manual_seed", "seed", "initial_seed", "get_rng_state", "set_rng_state")
# What stands in where the device's module lacks the function.
_OPTIONAL = {
    "set_device": "None",
    "empty_cache": "None",
    "ipc_collect": "None",
    "reset_peak_memory_stats": "None",
    "reset_accumulated_memory_stats": "None",
    "reset_max_memory_allocated": "None",
    "set_per_process_memory_fraction": "None",
    "memory_allocated": "0",
    "max_memory_allocated": "0",
    "memory_reserved": "0",
    "max_memory_reserved": "0",
    "memory_summary": '""',
    "get_device_name": "$_DEVICE",
    "is_bf16_supported": '$_DEVICE == "cpu"',
    "device": "$contextlib.nullcontext()",
}
DEFAULT_BACKEND = "$torch.distributed.get_default_backend_for_device($_DEVICE)"
_AUTOCAST = ("torch.autocast", "torch.amp.autocast", "torch.amp.autocast_mode.autocast")
_ON_NVIDIA = '$_DEVICE == "cuda"'
_LINE_END = re.compile(r"[ \t]*(#|\r|\n|$)")
# A program seeds a few libraries in a row.
_MAX_SEED_CALLS = 8


def _ends_its_line(context: Context, call: ast.Call) -> bool:
    code = context.code(call)
    return _LINE_END.match(code.text, code.span(call)[1]) is not None


def _only_if(context: Context, call: ast.Call, test: str, made: list[Part], *other: Part) -> None:
    code, statement = context.code(call), context.parent(call)
    if isinstance(statement, ast.Expr) and other == ("None",) and _ends_its_line(context, call):
        indent = code.lines[call.lineno - 1][: code.column(call.lineno, call.col_offset)]
        if not indent.strip():
            deeper = indent + ("\t" if "\t" in indent else "    ")
            context.replace(call, f"if {test}:{newline_of(code)}{deeper}", *made)
            return
    context.replace_loosely(call, *made, f" if {test} else ", *other)


def _tests_for_nvidia(context: Context, node: ast.AST) -> bool | None:
    test, wanted = getattr(node, "test", None), context.prelude.fill(_ON_NVIDIA).replace('"', "'")
    return (isinstance(test, ast.Compare) and ast.unparse(test) == wanted) or None


def _rewrite_nvtx(context: Context, call: ast.Call, name: str) -> None:
    test, whole = _ON_NVIDIA, context.code(call).span(call)
    if context.nearest(call, _tests_for_nvidia):
        return
    if name != "range":
        _only_if(context, call, test, [whole], "None")
    elif call.args and not isinstance(call.args[0], ast.Starred):
        _only_if(
            context, call, test, [whole], "$torch.profiler.record_function(", call.args[0], ")"
        )


def _drop_repeated_seed(context: Context, call: ast.Call) -> bool:
    """torch.manual_seed seeds every accelerator, so the same seed right after it adds nothing."""
    statement, code = context.parent(call), context.code(call)
    if (
        not isinstance(statement, ast.Expr)
        or len(call.args) != 1
        or not _ends_its_line(context, call)
    ):
        return False
    block = getattr(context.parent(statement), "body", [])
    seed, line = ast.dump(call.args[0]), code.lines[call.lineno - 1]
    start, end = code.span(call)
    at = context.index(block, statement)
    if at is None or "Call(" in seed or line.strip() != code.text[start:end]:
        return False
    for earlier in reversed(block[max(0, at - _MAX_SEED_CALLS) : at]):
        other = earlier.value if isinstance(earlier, ast.Expr) else None
        if not isinstance(other, ast.Call) or [ast.dump(arg) for arg in other.args] != [seed]:
            break
        if context.name(other.func) == "torch.manual_seed":
            start -= len(line) - len(line.lstrip())
            context.replace(call, "", span=(start, start + len(line)))
            return True
        if "seed" not in last_name(other.func):
            break
    return False


def _rewrite_cuda_function(context: Context, call: ast.Call, name: str) -> None:
    inside, parent = context.arguments(call), context.parent(call)
    if name.startswith("manual_seed") and _drop_repeated_seed(context, call):
        return
    if name == "device_count":
        # A question about GPUs has the answer 0 on the CPU; a count of workers must not.
        asks = isinstance(parent, (ast.Compare, ast.If, ast.IfExp, ast.BoolOp, ast.UnaryOp))
        asks &= not context.enclosing(call, ast.Assert)
        context.replace(call, f"{'$torch.accelerator' if asks else '$_device_module'}.{name}()")
    elif name == "Event":
        event = '$_HostEvent() if $_DEVICE == "cpu" else $_device_module.Event('
        context.replace_loosely(call, event, inside, ")")
    elif name in _MIRRORED:
        context.replace(call, f"$_device_module.{name}(", inside, ")")
    elif name == "current_device":
        index = "$torch.accelerator.current_device_index()"
        context.replace_loosely(call, f'0 if $_DEVICE == "cpu" else {index}')
    elif name in _OPTIONAL:
        made: list[Part] = [f"$_device_module.{name}(", inside, ")"]
        _only_if(context, call, f'hasattr($_device_module, "{name}")', made, _OPTIONAL[name])
    elif name in ("manual_seed_all", "seed_all"):
        one = f"$torch.{name.removesuffix('_all')}"
        context.replace(call, f'getattr($_device_module, "{name}", {one})(', inside, ")")
    elif name in _RANDOM and not call.keywords:
        takes_value = name in ("manual_seed", "set_rng_state")
        if len(call.args) == takes_value:
            owner = '($torch if $_DEVICE == "cpu" else $_device_module)'
            context.replace(call, f"{owner}.{name}(", inside, ")")


def _with_device(context: Context, call: ast.Call, function: str) -> None:
    comma = ", " if call.args or call.keywords else ""
    context.replace(call, f"$torch.amp.{function}($_DEVICE{comma}", context.arguments(call), ")")


def _rewrite_old_autocast(context: Context, call: ast.Call) -> None:
    if is_unpacked(call):
        return
    named = dict(zip(("enabled", "dtype", "cache_enabled"), call.args, strict=False))
    named.update((given.arg or "", given.value) for given in call.keywords)
    parts: list[Part] = [part for name, value in named.items() for part in (f", {name}=", value)]
    if "dtype" not in named:
        parts.append(", dtype=$torch.float16")
    context.replace(call, "$torch.amp.autocast($_DEVICE", *parts, ")")


def _rewrite_autocast(context: Context, call: ast.Call) -> None:
    device = call.args[0] if call.args else keyword(call, "device_type")
    is_off = getattr(keyword(call, "enabled"), "value", None) is False
    has_dtype = len(call.args) > 1 or keyword(call, "dtype") or is_unpacked(call)
    if text_of(device) == "cuda" and not has_dtype and not is_off:
        # The CPU's default is bfloat16. None lets a nested region inherit, as it did.
        dtype = 'dtype=$torch.float16 if $_DEVICE == "cpu" else None'
        context.replace(call, call.func, "(", *context.extended(call, dtype), ")")


def rewrite_call(context: Context, call: ast.Call) -> None:
    callee = context.name(call.func) or ""
    word = callee.rpartition(".")[2]
    if name := cuda_function(context, call):
        _rewrite_cuda_function(context, call, name)
    elif callee.startswith("torch.cuda.nvtx."):
        _rewrite_nvtx(context, call, word)
    elif "lightning" in callee and word in ("Trainer", "Fabric"):
        value = keyword(call, "accelerator")
        if value and text_of(value) in ("gpu", "cuda"):
            context.replace(value, '"auto"')
    elif callee in _AUTOCAST:
        _rewrite_autocast(context, call)
    elif callee == "torch.is_autocast_enabled" and not call.args and not call.keywords:
        context.replace(call, call.func, "($_DEVICE)")
    elif callee.startswith("torch.cuda.amp."):
        if word == "autocast":
            _rewrite_old_autocast(context, call)
        elif word == "GradScaler":
            _with_device(context, call, word)
        elif word in ("custom_fwd", "custom_bwd"):
            parts = context.extended(call, "device_type=$_DEVICE")
            context.replace(call, f"$torch.amp.{word}(", *parts, ")")
    elif callee.startswith("torch.") and word in ("DistributedDataParallel", "barrier"):
        for value in (keyword(call, "device_ids"), keyword(call, "output_device")):
            if value and not isinstance(value, ast.IfExp) and ast.unparse(value) != "None":
                span = context.code(value).span(value)
                if not isinstance(value, ast.Call):
                    context.replace(value, 'None if $_DEVICE == "cpu" else ', span)
    elif callee.startswith("torch.distributed.") and word in ("init_process_group", "new_group"):
        for value in (*call.args[:1], keyword(call, "backend")):
            if value and "nccl" in (text_of(value), last_name(value).replace("NCCL", "nccl")):
                context.replace(value, DEFAULT_BACKEND)


def _backend_settings(context: Context) -> set[str]:
    return {
        last_name(call.args[0] if call.args else keyword(call, "backend"))
        for call in context.calls
        if context.name(call.func) == "torch.distributed.init_process_group"
    } - {""}


def rewrite_backend(context: Context, node: ast.Constant) -> None:
    """A setting that is named for it, in a file that starts a process group."""
    parent = context.parent(node)
    word = last_name(parent.targets[0]) if isinstance(parent, ast.Assign) else ""
    if word in context.once(_backend_settings):
        context.replace(node, DEFAULT_BACKEND)


def rewrite_reference(context: Context, node: ast.Name | ast.Attribute) -> None:
    """A bare decorator, or what an earlier port made."""
    parent, word = context.parent(node), last_name(node)
    if context.index(getattr(parent, "decorator_list", ()), node) is not None:
        module, _, function = (context.name(node) or "").rpartition(".")
        if module == "torch.cuda.amp" and function in ("custom_fwd", "custom_bwd"):
            context.replace(node, f"$torch.amp.{function}(device_type=$_DEVICE)")
    elif word in ("Stream", "current_stream", "default_stream") and isinstance(node, ast.Attribute):
        module = context.prelude.names["_device_module"]
        if last_name(node.value) == module:
            context.leave(node, "the CPU's streams lack most methods: skip them there")
