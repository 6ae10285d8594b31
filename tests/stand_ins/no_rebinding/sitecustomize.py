"""Makes rebinding fail as it does on Windows and macOS, where no symbol of torch's is found."""

from uncuda import _core


def attach_hooks():
    raise RuntimeError("this torch lacks a symbol that rebinding needs")


_core.attach_hooks = attach_hooks
