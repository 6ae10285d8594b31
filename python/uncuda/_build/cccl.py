"""Finding CUB, Thrust and libcu++, which NVIDIA publishes together as CCCL."""

from __future__ import annotations

import os
import sys
from pathlib import Path

HOW_TO_INSTALL = "install NVIDIA's CCCL headers with `pip install 'uncuda[cccl]'`"
#: The library to which each of its folders belongs.
_LIBRARIES = {"cub": "CUB", "thrust": "Thrust", "cuda": "libcu++", "nv": "libcu++"}
# CUDA 12's wheel comes first, since that is the release that our nvcc reports.
_IN_WHEELS = ("nvidia/cuda_cccl/include", "nvidia/cu13/include/cccl")


def folder() -> str | None:
    """Where an installed wheel has the headers. Nothing else of NVIDIA's is there."""
    places = (os.path.join(root, inside) for inside in _IN_WHEELS for root in sys.path if root)
    found = next((each for each in places if os.path.isfile(f"{each}/cub/cub.cuh")), None)
    return found and os.path.abspath(found)


def library_of(header: str) -> str | None:
    """For the name in an #include. libcu++'s have no suffix, unlike a project's "cuda/ops.h"."""
    first, slash, rest = header.partition("/")
    library = _LIBRARIES.get(first) if slash else None
    return None if library == "libcu++" and "." in rest else library


def has_file(path: Path) -> bool:
    """Whether it is in any copy of the headers, such as a toolkit's."""
    return any(
        place.name in _LIBRARIES and (place.parent / "cub/cub.cuh").exists()
        for place in path.parents
    )
