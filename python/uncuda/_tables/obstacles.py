"""Libraries that need an NVIDIA GPU itself, and the way out of each. Needs no torch.

Those that uncuda supplies are in `packages.py` instead. CuPy is in both, since only the virtual
GPU has it, and only in part.
"""

from __future__ import annotations

from typing import NamedTuple


class Obstacle(NamedTuple):
    name: str
    #: Import names. Each covers its submodules.
    modules: tuple[str, ...]
    reason: str
    way_out: str


_KERNELS = "its kernels are compiled for NVIDIA GPUs"
_BUILD_IT = "on sim, build it from its source with `uncuda run pip install --no-build-isolation .`"
_DRIVER = "it calls NVIDIA's driver directly"
_SDPA = "use torch.nn.functional.scaled_dot_product_attention"

OBSTACLES = (
    Obstacle(
        "apex's compiled part",
        ("amp_C", "apex_C", "fused_layer_norm_cuda", "fused_adam_cuda"),
        _KERNELS,
        "use apex.optimizers and apex.normalization, which uncuda supplies, or torch's _foreach "
        "operators",
    ),
    Obstacle("MSLK", ("mslk",), _KERNELS, f"{_SDPA}, or xformers.ops, which uncuda supplies"),
    Obstacle(
        "bitsandbytes",
        ("bitsandbytes",),
        "old releases need CUDA",
        "install 0.50 or later, or load the model unquantized and use torch.optim.AdamW",
    ),
    Obstacle(
        "CuPy",
        ("cupy", "cupyx", "cupy_backends"),
        _DRIVER,
        "use torch tensors, or NumPy; for raw kernels, `--backend sim` with UNCUDA_CUPY=yes",
    ),
    Obstacle(
        "numba.cuda",
        ("numba.cuda", "numba_cuda"),
        _DRIVER,
        "use `--backend sim`, where Numba's slow simulator runs it, or numba.njit",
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
    Obstacle("SageAttention 3", ("sageattn3",), _KERNELS, "use sageattention.sageattn"),
    Obstacle(
        "mamba_ssm",
        ("mamba_ssm", "selective_scan_cuda"),
        _KERNELS,
        f"{_BUILD_IT} and MAMBA_KEEP_CUDA_BUILD=TRUE; elsewhere, uninstall it and use "
        "transformers' Mamba models, which fall back to torch operators",
    ),
    Obstacle(
        "causal_conv1d",
        ("causal_conv1d", "causal_conv1d_cuda"),
        _KERNELS,
        f"{_BUILD_IT}; elsewhere, use torch.nn.functional.conv1d with left padding",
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

#: Not among the others, which are known by name: programs have their own `kernels` too.
HUB_KERNEL = Obstacle(
    "a kernel from Hugging Face's hub",
    (),
    "it has no build for this hardware, and those for NVIDIA GPUs cannot run",
    "test for it with kernels.has_kernel, and use torch's operators or flash_attn without it",
)


def obstacle_for(module: str) -> Obstacle | None:
    for obstacle in OBSTACLES:
        if any(f"{module}.".startswith(f"{name}.") for name in obstacle.modules):
            return obstacle
    return None
