"""cuda-morph's preparation for transformers on Ascend. Under activation it happens by itself."""

from ._patch import Patch as _Patch

__all__ = ["apply", "get_patch_results"]

_patch = _Patch("transformers")
apply = _patch.apply
get_patch_results = _patch.get_patch_results
