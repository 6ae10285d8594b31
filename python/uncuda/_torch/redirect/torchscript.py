"""TorchScript consults no function mode, so the devices in its graphs are rewritten."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

from uncuda._backends.target import Target
from uncuda._base.journal import Journal
from uncuda._tables.backends import names_cuda

from . import routes


def _translate_graph(graph: Any, device_type: str) -> None:
    for node in graph.findAllNodes("prim::Constant"):
        is_device = node.output().type().kind() == "DeviceObjType" and node.hasAttribute("value")
        if is_device and names_cuda(node.s("value")):
            node.s_("value", node.s("value").replace("cuda", device_type))
    for node in graph.findAllNodes("aten::device"):
        with graph.insert_point_guard(node):
            names = [graph.insertConstant(name) for name in ("cuda", device_type)]
            node.replaceInput(0, graph.insert("aten::replace", [node.inputsAt(0), *names]))
    for node in graph.findAllNodes("aten::cuda"):
        with graph.insert_point_guard(node):
            device = graph.insertConstant(torch.device(device_type))
            node.output().replaceAllUsesWith(graph.insert("aten::to", [node.input(), device]))
        node.destroy()


def _translating(device_type: str, original: Callable[..., Any]) -> Callable[..., Any]:
    def compile_and_translate(*args: Any, **kwargs: Any) -> Any:
        compiled = original(*args, **kwargs)
        if isinstance(compiled, torch.jit.ScriptFunction):
            _translate_graph(compiled.graph, device_type)
        else:
            for module in compiled.modules():
                for name in module._c._method_names():
                    _translate_graph(module._c._get_method(name).graph, device_type)
        return compiled

    return compile_and_translate


def _loading(target: Target, original: Callable[..., Any]) -> Callable[..., Any]:
    from_buffer = torch._C.import_ir_module_from_buffer

    def import_ir_module(unit: Any, source: str | bytes, *args: Any) -> Any:
        from . import script_archives

        if archive := script_archives.translated(source, target.translate):
            return from_buffer(unit, archive, *args)
        return original(unit, source, *args)

    return import_ir_module


def install(target: Target, journal: Journal) -> None:
    translating = functools.partial(_translating, target.device_type)
    for owner, name in (
        (torch._C, "_jit_script_compile"),
        (torch.jit._recursive, "create_script_module"),
        (torch.jit._serialization, "wrap_cpp_module"),
    ):
        routes.wrap(journal, owner, name, None, translating)
    for name in ("import_ir_module", "import_ir_module_from_buffer"):
        routes.wrap(journal, torch._C, name, None, functools.partial(_loading, target))
