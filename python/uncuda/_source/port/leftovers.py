"""What still needs CUDA in ported code."""

from __future__ import annotations

import ast
import re

from ..check import uses
from ..scan.code import Code, Unreadable
from ..scan.names import Place, walk
from ..scan.source import Source
from .context import Left, last_name, text_of
from .files import Ported

# By the kind that `check` finds. Its other kinds need finer advice, and include ported code.
_KINDS = {
    "library": "written for CUDA: make it optional, with a PyTorch fallback",
    "extension": "CUDA sources need a PyTorch fallback",
    "variable": "only CUDA reads it; other accelerators have their own",
    "tool": "only NVIDIA machines have it: make the call optional",
}
_MENTION = re.compile("cuda|nccl|cudnn|sdpa_kernel")
_NAMES = {
    r"torch\.cuda\.\w+Tensor": "give the tensor a dtype and a device instead",
    r"torch\.cuda\.\w*[Gg]raph\w*": "run the step directly, or use torch.compile",
    r"torch\.cuda\.(?!nvtx).+": "guard it with torch.cuda.is_available(), or use torch.accelerator",
    r"torch\.backends\.cudnn\.(version|is_available)|.*\.is_nccl_available": "only NVIDIA has it",
    r"torch\.version\.cuda": "it is None in other builds of torch",
    r"torch\.nn\.attention\.sdpa_kernel": "other devices have fewer kernels: also allow MATH",
}
_STRINGS = {
    r"cuda(:.{0,8})?": "if it names the device in use, take that from torch.accelerator",
    r"nccl": "use torch.distributed.get_default_backend_for_device",
    r"torch\.cuda\.\w+Tensor": "use a dtype and a device instead",
}


def _match(table: dict[str, str], text: str | None) -> str | None:
    found = (advice for pattern, advice in table.items() if re.fullmatch(pattern, text or ""))
    return next((f"{text}: {advice}" for advice in found), None)


def _advice(place: Place) -> str | None:
    node, parent = place.node, place.parent.node if place.parent else None
    if isinstance(node, ast.Constant):
        is_ours = last_name(getattr(parent, "left", None)).startswith("_DEVICE")
        return None if is_ours or isinstance(parent, ast.Expr) else _match(_STRINGS, text_of(node))
    if isinstance(node, ast.Attribute) and node.attr == "is_cuda":
        return "is_cuda is false on other accelerators: test device.type if they can follow"
    if isinstance(node, (ast.Attribute, ast.Name)) and not isinstance(parent, ast.Attribute):
        name = place.name_of(node)
        is_called = getattr(parent, "func", None) is node
        is_method = is_called or name in ("torch.Tensor.cuda", "torch.nn.Module.cuda")
        if isinstance(node, ast.Attribute) and node.attr == "cuda" and is_method:
            return "cuda(): if this moves a tensor, use .to(device)"
        return _match(_NAMES, name) if isinstance(node.ctx, ast.Load) else None
    return None


def _parses(code: Code) -> bool:
    try:
        return bool(code.tree)
    except Unreadable:
        return False


def with_findings(path: str, ported: Ported) -> list[Left]:
    """In order, and one to a line. The rules' own advice comes first."""
    by_line = {(item.cell, item.line): item for item in ported.left}
    source = Source(path, ported.new)
    codes = source.codes
    lines = {code: uses.telling_lines(code) for code in codes}
    is_mentioned = any(_MENTION.search(code.text) for code in codes)
    # A file that was rewritten was within the limit, whatever it has grown to.
    if ported.new == ported.old and (is_mentioned or any(lines.values())):
        source.refuse_if_too_long()
    if any(lines.values()):
        parsed = {code: numbers for code, numbers in lines.items() if _parses(code)}
        for code, line, _, use in uses.find(parsed, lambda module: False):
            if use.kind in _KINDS:
                item = Left(code.cell, line, f"{use.name}: {_KINDS[use.kind]}")
                by_line.setdefault((code.cell, line), item)
    if is_mentioned:
        for place in walk(list(filter(_parses, codes))):
            if advice := _advice(place):
                item = Left(place.code.cell, getattr(place.node, "lineno", 1), advice)
                by_line.setdefault((item.cell, item.line), item)
    return sorted(by_line.values(), key=lambda item: (item.cell or 0, item.line))
