"""What nvcc says about itself, in the words that build tools look for."""

from __future__ import annotations

from uncuda._build import compilers
from uncuda._tables import cuda_release

from . import toolkit, translation

# Those of the release that we report.
_ARCHITECTURES = (50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 120)


def _listed(prefix: str) -> str:
    return "\n".join(f"{prefix}_{number}" for number in _ARCHITECTURES)


#: The options that only ask for a text.
TEXTS = {
    "-V": (
        "uncuda's stand-in for nvcc: NVIDIA (R) Cuda compiler driver. It compiles for the CPU.\n"
        f"Cuda compilation tools, release {cuda_release.VERSION}, V{cuda_release.VERSION}.0"
    ),
    "-h": (
        "usage: nvcc [options] FILE ...\n\n"
        "This is uncuda's stand-in, which compiles CUDA C++ for the CPU. It takes nvcc's options,\n"
        "and drops those that only tune a GPU's code. docs/reference/building.md lists them."
    ),
    "-arch-ls": _listed("compute"),
    "-code-ls": _listed("sm"),
}


def settings() -> str:
    """For -v. CMake learns from it where the toolkit is, and how to link without nvcc."""
    home = toolkit.home()
    libraries = f'"-L{home}/lib64"'
    lines = (
        f"TOP={home}",
        f'INCLUDES="-I{home}/include"',
        f"LIBRARIES={libraries}",
        f"compiling as for -arch compute_{translation.architecture() // 10}",
        f"{compilers.find()[-1]} {libraries} -lcudart_static",
    )
    return "".join(f"#$ {line}\n" for line in lines)
