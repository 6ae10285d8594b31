"""cuda-morph's interface to uncuda's integrations."""

import importlib.metadata
import warnings

import uncuda
from uncuda._base import settings
from uncuda._libraries.versions import warning_for

_checked: set[str] = set()


def is_wanted() -> bool:
    return not settings.switch("NO_PATCH") and uncuda.has_npu()


def check_library(library: str) -> bool:
    """Whether it is installed. An untested release gets one FutureWarning."""
    try:
        version = importlib.metadata.version(library)
    except importlib.metadata.PackageNotFoundError:
        return False
    if library not in _checked and (text := warning_for(library, version)):
        warnings.warn(text, FutureWarning, stacklevel=3)
    _checked.add(library)
    return True


class Patch:
    def __init__(self, library: str) -> None:
        self._library = library
        self._results: dict[str, bool] = {}

    def apply(self) -> None:
        """Activate uncuda, unless it is active. Does nothing without an NPU."""
        if is_wanted():
            if not uncuda.is_activated():
                uncuda.activate("npu")
            self._results[self._library] = check_library(self._library)

    def get_patch_results(self) -> dict[str, bool]:
        """Whether the library is there to be patched. Empty until `apply()` has run on an NPU."""
        return dict(self._results)
