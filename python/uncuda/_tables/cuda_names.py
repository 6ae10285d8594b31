"""What becomes of every public `torch.cuda` name. Needs no torch.

Activation, the tests and `docs/reference/compatibility.md` all read this one table. A name with a
dot is in a submodule. An entry for a submodule covers its members that have none of their own.
"""

from __future__ import annotations

import enum
from typing import Any, NamedTuple


class Kind(enum.Enum):
    ROUTED = "routed"
    EMULATED = "emulated"
    NO_OP = "no-op"
    UNSUPPORTED = "unsupported"


class Entry(NamedTuple):
    kind: Kind
    #: What happens; for a name that may be unsupported, the way out.
    note: str
    #: torch's own code is left in place, and works through other entries.
    kept: bool = False
    #: Callers who are shown the truth get torch's own function.
    by_view: bool = False
    #: The answer is constant, so `torch.compile` may fold it.
    query: bool = False
    #: What a no-op returns.
    result: Any = None
    #: Routed, and nothing emulates it: it is unsupported where the vendor has no counterpart.
    vendor_only: bool = False
    #: Routed only where the vendor has this name too: its parts do not mix with emulated ones.
    together_with: str | None = None
    #: Back ends on which it is unsupported with some releases of the adapter.
    not_always_on: tuple[str, ...] = ()


def _entries(kind: Kind, names: str, note: str, **fields: Any) -> dict[str, Entry]:
    return dict.fromkeys(names.split(), Entry(kind, note, **fields))


_SCALAR_TYPES = ("BFloat16", "Bool", "Byte", "Char", "Double", "Float", "Half", "Int", "Long")
LEGACY_TENSOR_TYPES = tuple(f"{scalar}Tensor" for scalar in (*_SCALAR_TYPES, "Short"))
_LEGACY_STORAGES = " ".join(
    f"{scalar}Storage" for scalar in (*_SCALAR_TYPES, "Short", "ComplexDouble", "ComplexFloat")
)
#: The submodules that define torch.cuda's own names. In others, the same word is another thing.
HOMES = ("memory", "random", "streams", "graphs", "green_contexts")
_ROUTED, _EMULATED, _NO_OP, _UNSUPPORTED = Kind

SECTIONS: dict[str, dict[str, Entry]] = {
    "Devices": {
        **_entries(
            _EMULATED,
            "is_available device_count is_initialized",
            "The program sees the back end's devices; torch sees the truth.",
            by_view=True,
            query=True,
        ),
        **_entries(
            _ROUTED,
            "init current_device set_device synchronize can_device_access_peer",
            "On `cpu`, every index names the CPU.",
        ),
        **_entries(_EMULATED, "device device_of", "Select the back end's device.", kept=True),
        **_entries(
            _EMULATED,
            "get_device_properties",
            "The real name and memory, and a nominal capability of 8.0. On `sim`, the card's.",
            query=True,
        ),
        **_entries(
            _EMULATED,
            "get_device_name get_device_capability",
            "From `get_device_properties`.",
            query=True,
        ),
        **_entries(
            _ROUTED,
            "is_bf16_supported is_tf32_supported",
            "Otherwise bfloat16 is supported and TF32 is not.",
            query=True,
        ),
        **_entries(
            _EMULATED,
            "get_arch_list get_gencode_flags",
            "Name the reported capability.",
            by_view=True,
        ),
        **_entries(
            _ROUTED,
            "utilization memory_usage temperature power_draw clock_rate",
            "Only `sim` gives a nominal reading; use the vendor's or the system's monitor.",
            vendor_only=True,
        ),
        **_entries(
            _EMULATED,
            "has_half has_magma AcceleratorError CudaError DeferredCudaCallError "
            "OutOfMemoryError cudaStatus error",
            "torch's own constants and exceptions.",
            kept=True,
        ),
    },
    "Memory": {
        **_entries(
            _ROUTED,
            "memory_allocated max_memory_allocated memory_reserved max_memory_reserved "
            "memory_stats memory_stats_as_nested_dict reset_peak_memory_stats "
            "reset_accumulated_memory_stats empty_cache",
            "On `cpu` the counters read 0. On `mps` a peak is the highest value yet read.",
        ),
        **_entries(
            _ROUTED,
            "mem_get_info get_per_process_memory_fraction set_per_process_memory_fraction",
            "On `cpu`: the host's memory, and a fraction that is stored but not enforced.",
        ),
        **_entries(
            _ROUTED,
            "memory_summary get_allocator_backend",
            "Otherwise a short summary of the counters, and `native`.",
        ),
        **_entries(
            _EMULATED,
            "device_memory_used list_gpu_processes",
            "From `mem_get_info` and this process's counters.",
        ),
        **_entries(
            _ROUTED,
            "memory memory_cached max_memory_cached reset_max_memory_allocated "
            "reset_max_memory_cached",
            "Other names for the above.",
            kept=True,
        ),
        **_entries(
            _ROUTED,
            "memory_snapshot",
            "Empty on `cpu`. Unsupported on `mps`, and where the vendor has none.",
        ),
        **_entries(
            _ROUTED,
            "host_memory_stats host_memory_stats_as_nested_dict "
            "reset_accumulated_host_memory_stats reset_peak_host_memory_stats",
            "Otherwise the counters read 0.",
        ),
        **_entries(
            _NO_OP, "ipc_collect caching_allocator_enable", "Housekeeping of CUDA's allocator."
        ),
        **_entries(
            _EMULATED, "caching_allocator_disabled", "The block runs with caching unchanged."
        ),
        **_entries(
            _ROUTED,
            "caching_allocator_alloc caching_allocator_delete",
            "Otherwise the memory of a tensor, which is kept until it is deleted.",
        ),
        **_entries(
            _ROUTED,
            "MemPool use_mem_pool",
            "Otherwise tensors are placed as usual, and a pool takes no allocator of its own.",
            together_with="MemPool",
        ),
        **_entries(
            _ROUTED,
            "CUDAPluggableAllocator",
            "Only `sim` takes one, for a `MemPool`; elsewhere keep the default allocator.",
            vendor_only=True,
        ),
        **_entries(
            _UNSUPPORTED,
            "change_current_allocator",
            "A CUDA allocator library cannot serve this device; keep the default allocator.",
        ),
        **_entries(
            _UNSUPPORTED,
            "LocalizedAllocator",
            "Only NVIDIA GPUs have locality domains; keep the default allocator.",
        ),
        **_entries(_UNSUPPORTED, "HostMemPool", "Call `Tensor.pin_memory()` without a pool."),
    },
    "Random numbers": {
        **_entries(
            _ROUTED,
            "manual_seed manual_seed_all seed seed_all initial_seed get_rng_state "
            "get_rng_state_all",
            "Repeatable, but not NVIDIA's sequence. On `cpu`, host and GPU share one generator.",
        ),
        **_entries(
            _EMULATED,
            "set_rng_state set_rng_state_all",
            "A state saved on an NVIDIA GPU that does not fit reseeds instead, with a warning.",
        ),
        **_entries(_EMULATED, "default_generators", "The back end's generators."),
        **_entries(_ROUTED, "random", "Other names for the above.", kept=True),
    },
    "Streams and events": {
        **_entries(
            _ROUTED,
            "Stream Event StreamContext stream set_stream current_stream default_stream",
            "On `cpu` and `mps` work runs in program order, and events use the host's clock.",
        ),
        **_entries(_ROUTED, "streams", "Other names for the above.", kept=True),
        **_entries(_EMULATED, "execute_on_streams", "Built on the above.", kept=True),
        **_entries(
            _ROUTED,
            "ExternalStream get_stream_from_external",
            "They take the device's own handles, and raise where its vendor has neither, as in "
            "older releases of `torch_npu`.",
            not_always_on=("npu",),
        ),
        **_entries(
            _ROUTED,
            "get_sync_debug_mode set_sync_debug_mode",
            "Otherwise the mode is stored, and nothing is reported.",
        ),
    },
    "Graphs": {
        **_entries(
            _ROUTED,
            "CUDAGraph graph graph_pool_handle is_current_stream_capturing",
            "Otherwise operators are recorded, and really run again at each replay.",
            together_with="CUDAGraph",
        ),
        **_entries(
            _ROUTED,
            "make_graphed_callables",
            "Otherwise the callables come back and run eagerly.",
            together_with="CUDAGraph",
        ),
        **_entries(
            _UNSUPPORTED,
            "graphs export_dot export_graph_data",
            "Inspecting a CUDA graph needs NVIDIA's driver; use `torch.profiler`.",
        ),
        **_entries(
            _NO_OP,
            "graph_annotations",
            "No labels are recorded for the profiler, as on an NVIDIA driver before 13.1.",
            kept=True,
        ),
    },
    "Mixed precision and types": {
        **_entries(
            _EMULATED,
            "amp",
            "`autocast`, `GradScaler`, `custom_fwd` and `custom_bwd` act on the back end.",
            kept=True,
        ),
        **_entries(
            _EMULATED,
            " ".join(LEGACY_TENSOR_TYPES),
            "Constructors, `isinstance`, `Tensor.type` and `set_default_tensor_type`.",
            kept=True,
        ),
        **_entries(_ROUTED, _LEGACY_STORAGES, "Storages on the back end.", kept=True),
        **_entries(
            _UNSUPPORTED, "sparse", "Use `torch.sparse_coo_tensor(..., device='cuda')` instead."
        ),
    },
    "Tools": {
        **_entries(
            _ROUTED,
            "nvtx.range_push nvtx.range_pop nvtx.range_start nvtx.range_end nvtx.mark",
            "To `mstx` on Ascend and `cnpx` on Cambricon; otherwise only nesting is tracked.",
        ),
        **_entries(_ROUTED, "nvtx", "`nvtx.range` pushes and pops.", kept=True),
        **_entries(
            _NO_OP, "profiler.start profiler.stop", "They only signal to NVIDIA's profilers."
        ),
        **_entries(_NO_OP, "profiler", "`profiler.profile` starts and stops.", kept=True),
        **_entries(
            _EMULATED,
            "cudart check_error",
            "`cudaHostRegister`, `cudaHostUnregister`, `cudaStreamCreate`, `cudaStreamDestroy`, "
            "`cudaMemGetInfo` and `cudaGetErrorString` work, and the profiler's switches do "
            "nothing; other calls are unsupported.",
        ),
        **_entries(
            _NO_OP,
            "tunable.enable tunable.tuning_enable tunable.record_untuned_enable",
            "Tuning only chooses among NVIDIA's and AMD's kernels.",
        ),
        **_entries(
            _NO_OP,
            "tunable.is_enabled tunable.tuning_is_enabled tunable.record_untuned_is_enabled",
            "Always false.",
            result=False,
        ),
        **_entries(_UNSUPPORTED, "tunable", "There are no kernels to tune; leave TunableOp off."),
        **_entries(
            _UNSUPPORTED,
            "current_blas_handle current_solver_handle",
            "There is no cuBLAS or cuSOLVER; use `torch.matmul` and `torch.linalg`.",
        ),
        **_entries(
            _UNSUPPORTED,
            "jiterator",
            "It compiles CUDA source; write the function with torch's operators.",
        ),
        **_entries(
            _EMULATED,
            "nccl.version",
            "A nominal version, which programs compare before they use bfloat16.",
            by_view=True,
        ),
        **_entries(_NO_OP, "nccl.is_available", "Always false.", by_view=True, result=False),
        **_entries(_UNSUPPORTED, "nccl", "Use `torch.distributed`.", by_view=True),
        **_entries(_ROUTED, "comm", "Plain copies between devices.", kept=True),
        **_entries(_UNSUPPORTED, "gds", "Read the file on the host, then call `.to('cuda')`."),
        **_entries(
            _UNSUPPORTED,
            "GreenContext green_contexts",
            "Only NVIDIA GPUs can be partitioned this way; use the whole device.",
        ),
    },
}

TABLE = {name: entry for section in SECTIONS.values() for name, entry in section.items()}
