"""cuda-morph's library patches. Under activation they are applied by themselves."""

import importlib as _importlib
from types import ModuleType as _ModuleType

__all__ = ["deepspeed_patch", "flash_attn", "transformers_patch", "vllm_patch"]


def __getattr__(name: str) -> _ModuleType:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return _importlib.import_module(f".{name}", __name__)
