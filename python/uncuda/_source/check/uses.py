"""The uses of CUDA in Python code. Only lines with a telling word or an alias are walked."""

from __future__ import annotations

import ast
import collections
import functools
import re
import shlex
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

from uncuda import _core
from uncuda._tables import cuda_operators
from uncuda._tables.obstacles import OBSTACLES, obstacle_for
from uncuda._tables.packages import supplied_for
from uncuda.exceptions import ValidationError

from ..scan.code import Code
from ..scan.names import Place, walk
from .reach import guards_call, guards_import, is_in
from .specifiers import of_pip
from .verdicts import ADAPTED, Use, is_supplied

_LIBRARIES = {*ADAPTED, *(name for obstacle in OBSTACLES for name in obstacle.modules)}
# As modules or as requirements. Each is a whole word; the parts count inside names too.
_WORDS = sorted({name.lower().replace("_", joint) for name in _LIBRARIES for joint in "_-"})
_PARTS = ["cuda", "cudnn", "cublas", "nccl", "nvidia", "nvcc", "nvtx", "inline_asm"]
_PARTS += ["load_inline", ".cu'", '.cu"', "-cu1", "+cu1", "symm_mem", "symmetric_memory"]
# An overload, such as `mm.dtype`, is chosen by arguments, and every one of those is served.
_WORDS += (
    name
    for operator in (*cuda_operators.OPERATORS, "aten::_scaled_mm")
    if "." not in (name := operator.partition("::")[2]) and not any(p in name for p in _PARTS)
)
_TORCH_NAME = re.compile(r"torch\.(.*[._])?(cuda|cudnn|nccl|nvtx)([._]|$)", re.IGNORECASE)
_EXTENSIONS = "torch.utils.cpp_extension."
_CUDA_OPTIONS = ("cuda_sources", "with_cuda")
_DEVICE = re.compile(r"cuda(:(\d*|\{[^{}]*\}|%(\(\w+\))?[dis]))?")
_COLLECTIVE = re.compile(r"nccl|(\w+:\w+,)*cuda:nccl(,\w+:\w+)*", re.IGNORECASE)
_LEGACY_TYPE = re.compile(r"torch\.cuda\.(sparse\.)?\w+Tensor")
_VARIABLE = re.compile(r"((PY)?TORCH_(NO_)?)?(CUDA|CUDNN|CUBLAS|NCCL|NVIDIA)_[A-Z0-9_]+")
_TOOL = re.compile(r"\s*(?:\S*/)?(nvidia-smi|nvcc)(\s|$)")
_RUNS_COMMANDS = ("subprocess.", "os.system", "os.popen")
_IMPORTERS = ("importlib.import_module", "builtins.__import__")
_REQUIREMENT_LISTS = ("install_requires", "setup_requires", "extras_require")
# Each round follows aliases one step further.
_MAX_ROUNDS = 8
# With more, walking every line is quicker than searching for each.
_MAX_SOUGHT_ALIASES = 100

_Found = tuple[ast.expr | ast.alias, Use]


def telling_lines(code: Code, aliases: Collection[str] = ()) -> Sequence[int]:
    text = code.python.encode(errors="replace")
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if "*" in aliases or len(aliases) > _MAX_SOUGHT_ALIASES:
        return range(1, text.count(b"\n") + 2)
    offsets = _core.find_any(text.lower(), _WORDS, _PARTS)
    if aliases:
        pattern = rf"(?<![\w.])(?:{'|'.join(map(re.escape, aliases))})(?!\w)".encode()
        offsets += (match.start() for match in re.finditer(pattern, text))
    lines: list[int] = []
    line, previous = 1, 0
    for offset in sorted(offsets):
        line += text.count(b"\n", previous, offset)
        previous = offset
        if lines and lines[-1] == line:
            continue
        start = text.rfind(b"\n", max(0, offset - 200), offset) + 1
        if not (start and text[start:offset].lstrip().startswith(b"#")):
            lines.append(line)
    return lines


# The next three are questions for `Place.nearest`.


def _for_type_checkers(place: Place) -> bool | None:
    node = place.parent and place.parent.node
    is_test = isinstance(node, ast.If) and place.name_of(node.test) == "typing.TYPE_CHECKING"
    return (is_test and isinstance(node, ast.If) and is_in(place, node.body)) or None


def _requirement_list(place: Place) -> str | None:
    """The keyword of `setup` that a node is given for, or ""."""
    node = place.node
    if isinstance(node, ast.keyword) and node.arg in _REQUIREMENT_LISTS:
        return node.arg
    # A key of `extras_require` names the extra.
    keys = getattr(place.parent and place.parent.node, "keys", ())
    return "" if isinstance(node, ast.stmt) or is_in(place, keys) else None


def _command_runner(place: Place) -> str | None:
    """The function that runs a node as a command, or ""."""
    if isinstance(place.node, ast.Call):
        called = place.name_of(place.node.func) or ""
        return called if called.startswith(_RUNS_COMMANDS) else None
    return "" if isinstance(place.node, ast.stmt) else None


def _is_library(name: str) -> bool:
    return name.partition(".")[0] in ADAPTED or obstacle_for(name) is not None


def _kind_in_torch(name: str) -> str | None:
    if not name.startswith("torch."):
        return None
    if cuda_operators.entry_of_spelling(name):
        return "operator"
    return "api" if _TORCH_NAME.match(name) else None


def _refusal_of_nvidia_smi(place: Place, text: str) -> str:
    """What the stand-in says to this command, if it is written out in full and refused."""
    from uncuda._libraries.smi import request

    assert place.parent
    try:
        listed = getattr(place.parent.node, "elts", None)
        if listed is None and not isinstance(place.parent.node, ast.Call):
            return ""
        command = re.split(r"\d?[|;&<>]", text)[0]
        words = [_text_of(each) or "{}" for each in listed] if listed else shlex.split(command)
        if not re.search("[{%$`]", " ".join(words)) and words[0].endswith("nvidia-smi"):
            request.parse(words[1:])
    except ValidationError as error:
        return f"It says: {error}."
    except ValueError:
        pass
    return ""


def _text_of(node: ast.AST) -> str | None:
    """Of a string; an f-string's fields read `{}`."""
    if isinstance(node, ast.JoinedStr):
        return "".join(str(v.value) if isinstance(v, ast.Constant) else "{}" for v in node.values)
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


class _Finder:
    def __init__(self, is_own: Callable[[str], bool]) -> None:
        self._is_own = is_own
        #: Names that stand for something of CUDA's, though they do not look it.
        self.aliases: set[str] = set()
        self._followed: set[ast.AST] = set()
        self._answers: dict[object, dict[ast.AST, Any]] = collections.defaultdict(dict)
        self._builds_extensions = functools.cache(lambda code: "cpp_extension" in code.python)

    def _ask(self, place: Place, question: Callable[[Place], Any]) -> Any:
        return place.nearest(question, self._answers[question])

    def _is_guarded(self, place: Place) -> bool:
        return self._ask(place, guards_import)

    def _module(self, place: Place, name: str) -> Use | None:
        if _TORCH_NAME.match(name):
            # The import itself works; each use gets its own verdict.
            return Use("api", "torch.cuda") if f"{name}.".startswith("torch.cuda.") else None
        if _is_library(name) and not self._is_own(name.partition(".")[0]):
            return Use("library", name, self._is_guarded(place))
        return None

    def _import(self, place: Place, node: ast.Import | ast.ImportFrom) -> Iterator[_Found]:
        if getattr(node, "level", 0):
            return
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        seen = set()
        for alias in node.names:
            name = (prefix + alias.name).removesuffix(".*")
            is_followed = name.endswith((".CUDAExtension", "._symmetric_memory"))
            is_renamed = is_supplied(name) and (alias.asname or prefix)
            if is_followed or is_renamed or _kind_in_torch(name):
                self.aliases.add(alias.asname or alias.name)
            use = self._module(place, name)
            if use is None or self._ask(place, _for_type_checkers):
                continue
            # One finding for a statement, except where each name has its own verdict.
            key = name if supplied_for(name) or not prefix else use.kind
            if key not in seen:
                seen.add(key)
                yield alias, use

    def _dotted(self, place: Place, node: ast.Name | ast.Attribute) -> Use | None:
        assert place.parent
        parent = place.parent.node
        if isinstance(node, ast.Attribute) and node.attr == "is_cuda":
            return Use("tensor", ".is_cuda")
        is_called = isinstance(parent, ast.Call) and parent.func is node
        if is_called and isinstance(node, ast.Attribute) and node.attr == "cuda":
            return Use("tensor", ".cuda()")
        if isinstance(parent, ast.Attribute):
            return None
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load):
                return None
        elif isinstance(node.value, ast.Call):
            is_runtime = place.name_of(node.value.func) == "torch.cuda.cudart"
            member = f"torch.cuda.cudart().{node.attr}"
            return Use("api", member, self._ask(place, guards_call)) if is_runtime else None
        name = place.name_of(node) or ""
        if name == f"{_EXTENSIONS}CUDAExtension":
            return Use("extension", name, self._is_guarded(place))
        if name == "torch.distributed.Backend.NCCL":
            return Use("collective", name)
        if kind := _kind_in_torch(name):
            if not is_called:
                self._follow(place)
            # What is only named, as in a table or an annotation, does not fail there.
            return Use(kind, name, not is_called or self._ask(place, guards_call))
        is_missing = supplied_for(name) and not is_supplied(name)
        # A missing name that was imported has been reported there.
        is_new = is_missing and isinstance(node, ast.Attribute)
        if is_new or (name.startswith("triton.") and name.endswith(".inline_asm_elementwise")):
            return self._module(place, name)
        return None

    def _follow(self, place: Place) -> None:
        outer = place.parent
        while outer and isinstance(outer.node, ast.Tuple):
            outer = outer.parent
        node = outer and outer.node
        if (
            isinstance(node, (ast.Assign, ast.AnnAssign, ast.NamedExpr))
            and node not in self._followed
        ):
            self._followed.add(node)
            for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                parts = getattr(target, "elts", [target])
                self.aliases.update(part.id for part in parts if isinstance(part, ast.Name))

    def _call(self, place: Place, node: ast.Call) -> Use | None:
        texts = [_text_of(argument) for argument in node.args[:2]]
        has_options = any(word.arg in _CUDA_OPTIONS for word in node.keywords)
        if not (any(texts) or has_options or len(node.args) > 2):
            return None
        name = place.name_of(node.func) or ""
        if name in _IMPORTERS and texts and texts[0]:
            return self._module(place, texts[0])
        if name == "builtins.getattr" and texts[1:] and texts[1] and texts[1] != "cuda":
            member = f"{place.name_of(node.args[0])}.{texts[1]}"
            return Use("api", member, len(node.args) > 2) if _TORCH_NAME.match(member) else None
        if name in (f"{_EXTENSIONS}load", f"{_EXTENSIONS}load_inline"):
            options = [word.value for word in node.keywords if word.arg in _CUDA_OPTIONS]
            options += node.args[2:3] if name.endswith("inline") else ()
            if any(ast.unparse(each) not in ("None", "False", "[]", "''") for each in options):
                return Use("extension", name, self._is_guarded(place))
        return None

    def _string(self, place: Place, text: str) -> Use | None:
        assert place.parent
        if isinstance(place.parent.node, (ast.Expr, ast.JoinedStr)):
            return None
        if _DEVICE.fullmatch(text) or (text == "cuda{}"):
            return Use("device", f'"{text}"')
        if _COLLECTIVE.fullmatch(text):
            return Use("collective", f'"{text}"')
        if _LEGACY_TYPE.fullmatch(text):
            return Use("api", text)
        if _VARIABLE.fullmatch(text):
            return Use("variable", text)
        if text[1:][-3:].lower() == ".cu" and self._builds_extensions(place.code):
            return Use("extension", text, self._is_guarded(place))
        if listed_as := self._ask(place, _requirement_list):
            requirement = of_pip(text, listed_as == "extras_require")
            return requirement.use() if requirement else None
        if (tool := _TOOL.match(text)) and (runner := self._ask(place, _command_runner)):
            # Those of `os` only return the shell's complaint.
            is_guarded = runner.startswith("os.") or self._is_guarded(place)
            if tool[1] == "nvcc":
                parent = place.parent.node
                has_prefix = isinstance(parent, ast.BinOp) and parent.right is place.node
                is_fixed = tool[0].lstrip().startswith("/") and not has_prefix
                return Use("extension", tool[0].strip() if is_fixed else "nvcc", is_guarded)
            return Use("tool", "nvidia-smi", is_guarded, _refusal_of_nvidia_smi(place, text))
        return None

    def at(self, place: Place) -> Iterator[_Found]:
        node, use = place.node, None
        if isinstance(node, (ast.Import, ast.ImportFrom)):
            yield from self._import(place, node)
        elif isinstance(node, (ast.Name, ast.Attribute)):
            use = self._dotted(place, node)
        elif isinstance(node, ast.Call):
            use = self._call(place, node)
        elif text := _text_of(node):
            use = self._string(place, text)
        if use and isinstance(node, ast.expr):
            yield node, use


def _position(code: Code, node: ast.expr | ast.alias, use: Use) -> tuple[int, int]:
    line, offset = node.lineno, node.col_offset
    if use.kind == "tensor":
        assert node.end_lineno and node.end_col_offset
        line, offset = node.end_lineno, node.end_col_offset - len(use.name.strip(".()"))
    # Before Python 3.12, positions inside f-strings can be wrong.
    line = min(line, len(code.lines))
    return line, max(0, code.column(line, offset)) + 1


def find(
    lines: dict[Code, Sequence[int]], is_own: Callable[[str], bool]
) -> list[tuple[Code, int, int, Use]]:
    """Each use with its line and column, given each code's `telling_lines`.

    `is_own` tells the project's own modules from libraries of the same name.
    """
    finder, codes = _Finder(is_own), list(lines)
    for _ in range(_MAX_ROUNDS):
        known = len(finder.aliases)
        found = [
            (place.code, *_position(place.code, node, use), use)
            for place in walk(codes, lines.__getitem__)
            for node, use in finder.at(place)
        ]
        if len(finder.aliases) == known:
            break
        walked, lines = lines, {code: telling_lines(code, finder.aliases) for code in codes}
        if all(set(lines[code]) == set(walked[code]) for code in codes):
            break
    return sorted(found, key=lambda each: (each[0].cell or 0, *each[1:3]))
