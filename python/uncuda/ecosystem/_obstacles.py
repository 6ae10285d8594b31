"""Libraries that need an NVIDIA GPU itself, and the way out of each. Needs no torch."""

from __future__ import annotations

import os
import re
import traceback
from typing import NamedTuple

from .. import _activation, _settings
from .._backends.records import Backend
from ..exceptions import UncudaError


class Obstacle(NamedTuple):
    name: str
    #: Import names. Each covers its submodules.
    modules: tuple[str, ...]
    reason: str
    way_out: str


_KERNELS = "its kernels are compiled for NVIDIA GPUs"
_DRIVER = "it calls NVIDIA's driver directly"
_SDPA = "use torch.nn.functional.scaled_dot_product_attention"

OBSTACLES = (
    Obstacle(
        "apex",
        ("apex", "amp_C", "apex_C", "fused_layer_norm_cuda", "fused_adam_cuda"),
        _KERNELS,
        "use torch.amp, torch.optim.AdamW(fused=True), torch.nn.LayerNorm and torch's "
        "DistributedDataParallel",
    ),
    Obstacle("xformers", ("xformers", "mslk"), _KERNELS, _SDPA),
    Obstacle(
        "bitsandbytes",
        ("bitsandbytes",),
        "old releases and paged optimizers need CUDA",
        "install 0.50 or later and use optimizers that are not paged, or load the model "
        "unquantized and use torch.optim.AdamW",
    ),
    Obstacle("CuPy", ("cupy", "cupyx", "cupy_backends"), _DRIVER, "use torch tensors, or NumPy"),
    Obstacle(
        "numba.cuda",
        ("numba.cuda", "numba_cuda"),
        _DRIVER,
        "set NUMBA_ENABLE_CUDASIM=1 for Numba's slow simulator, or use numba.njit",
    ),
    Obstacle("PyCUDA", ("pycuda",), _DRIVER, "write the kernel with torch operators or Triton"),
    Obstacle(
        "cuda-python",
        ("cuda",),
        _DRIVER,
        "use torch.cuda",
    ),
    Obstacle(
        "TensorRT",
        ("tensorrt", "tensorrt_bindings", "tensorrt_libs", "torch_tensorrt", "tensorrt_llm"),
        "it builds engines for NVIDIA GPUs",
        "run the torch model itself, with torch.compile for speed",
    ),
    Obstacle(
        "Transformer Engine",
        ("transformer_engine", "transformer_engine_torch"),
        _KERNELS,
        "use torch.nn layers under torch.autocast with bfloat16",
    ),
    Obstacle("FlashInfer", ("flashinfer",), _KERNELS, f"{_SDPA}, or flash_attn"),
    Obstacle(
        "FlashAttention 3",
        ("flash_attn_interface", "flash_attn_3"),
        _KERNELS,
        "import the same functions from flash_attn",
    ),
    Obstacle("SageAttention", ("sageattention",), _KERNELS, _SDPA),
    Obstacle(
        "mamba_ssm",
        ("mamba_ssm", "selective_scan_cuda"),
        _KERNELS,
        "uninstall it and use transformers' Mamba models, which fall back to torch operators",
    ),
    Obstacle(
        "causal_conv1d",
        ("causal_conv1d", "causal_conv1d_cuda"),
        _KERNELS,
        "use torch.nn.functional.conv1d with left padding",
    ),
    Obstacle(
        "RAPIDS",
        ("cudf", "cuml", "cugraph", "cuvs", "rmm", "dask_cudf", "dask_cuda", "pylibcudf"),
        _KERNELS,
        "use pandas, scikit-learn or NetworkX",
    ),
    Obstacle("DALI", ("nvidia.dali",), _KERNELS, "use torch.utils.data.DataLoader"),
    Obstacle("tiny-cuda-nn", ("tinycudann",), _KERNELS, "build the network from torch.nn layers"),
    Obstacle(
        "vLLM",
        ("vllm",),
        "it needs a build or a plug-in for this hardware",
        "`uncuda vllm` says what is missing",
    ),
)

# How a failure for want of CUDA reads, as against a mistake in using the library.
_SYMPTOM = re.compile(
    r"(?<![a-z])cuda|libcu|libnv|nvcc|nvrtc|nvml|nvidia|cublas|cudnn|\bcuInit|no GPU"
    r"|No operator found|Failed to infer device type|Could not run '|undefined symbol|\bmslk\b",
    re.IGNORECASE,
)


def obstacle_for(module: str) -> Obstacle | None:
    for obstacle in OBSTACLES:
        if any(f"{module}.".startswith(f"{name}.") for name in obstacle.modules):
            return obstacle
    return None


def _has_real_cuda() -> bool:
    """ROCm counts, since several of these libraries have builds for it."""
    if target := _activation.active_target():
        return target.record.answers_to_cuda
    # The error came before torch was imported, so no back end has been chosen.
    asked = (_settings.variable("BACKEND") or "auto").lower()
    if asked != "auto":
        return asked in (Backend.CUDA.value, Backend.ROCM.value)
    return any(map(os.path.exists, ("/dev/nvidiactl", "/dev/kfd", "/dev/dxg")))


def _find(error: BaseException) -> Obstacle | None:
    # The outermost is the one that the program asked for, such as cuDF over CuPy.
    frames = traceback.walk_tb(error.__traceback__)
    modules = (str(frame.f_globals.get("__name__")) for frame, _ in frames)
    inside = next(filter(None, map(obstacle_for, modules)), None)
    if isinstance(error, ModuleNotFoundError) and (missing := obstacle_for(error.name or "")):
        return inside or missing
    # Files are named in messages, and a path says nothing of the cause.
    text = re.sub(r"/\S*/", "", f"{type(error).__name__} {error}")
    if isinstance(error, UncudaError) or "out of memory" in text or not _SYMPTOM.search(text):
        return None
    return inside


def explain(error: BaseException) -> str | None:
    """The line for an error that one of these libraries caused, if it is one."""
    try:
        obstacle = _find(error)
    except Exception:
        # The error's own `__str__` is broken.
        return None
    if obstacle is None or _has_real_cuda():
        return None
    return f"the obstacle is {obstacle.name}: {obstacle.reason}; {obstacle.way_out}"
