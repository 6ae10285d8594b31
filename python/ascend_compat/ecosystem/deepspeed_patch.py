"""cuda-morph's preparation for DeepSpeed on Ascend. Under activation it happens by itself."""

from ._patch import Patch as _Patch

__all__ = ["apply", "get_patch_results"]

_patch = _Patch("deepspeed")
apply = _patch.apply
get_patch_results = _patch.get_patch_results
