"""Activates uncuda along with torch.

`uncuda.pth` loads this in every Python process started under `uncuda run`. It stands
outside the package so that processes which never import torch pay next to nothing.
"""

from __future__ import annotations

import sys

from _uncuda_hooks import ImportHook, ImportWatcher, PackageOffer, explain_uncaught_errors

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable


def _early_finder(hook: ImportHook, package: str) -> object:
    from uncuda._libraries.supplying.finders import EarlyFinder

    return EarlyFinder(hook, package)


def _adapt_pip(execute: Callable[[], None]) -> None:
    from uncuda._libraries.supplying import pip

    execute()
    pip.adapt()


# A vendor adapter imports torch before it has registered its device, so activation waits
# for whichever of these was imported first.
ENTRY_MODULES = ("torch", "torch_npu", "torch_mlu", "torch_musa")
# These look for the device before they import torch, if they ever do.
NEED_ACTIVATION = ("numba.cuda", "pynvml", "triton", "vllm")
# The keys of `uncuda._tables.packages.SUPPLIED`.
SUPPLIED = ("flash_attn", "xformers", "sageattention", "apex", "cupy")
PIP_COMMANDS = ("pip._internal.commands.install", "pip._internal.commands.check")
installed = False
importing = False


def activate_with_torch() -> None:
    global installed
    if installed:
        return
    installed = True

    def around(execute: Callable[[], None]) -> None:
        global importing
        if importing:
            execute()
            return
        importing = True
        try:
            from uncuda._activation.inherit import import_and_activate

            if import_and_activate(execute):
                for hook in (watcher, early_watcher, pip_watcher, offer):
                    hook.remove()
        finally:
            importing = False

    def torch_first(execute: Callable[[], None]) -> None:
        from importlib.util import find_spec

        if not importing and "torch" not in sys.modules and find_spec("torch") is not None:
            __import__("torch")
        execute()

    offer = PackageOffer(SUPPLIED, _early_finder)
    pip_watcher = ImportWatcher(PIP_COMMANDS, _adapt_pip)
    watcher = ImportWatcher(ENTRY_MODULES, around)
    early_watcher = ImportWatcher(NEED_ACTIVATION, torch_first)
    explain_uncaught_errors()
