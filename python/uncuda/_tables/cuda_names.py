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
            "The program sees the back end's devices as CUDA devices. torch itself does not.",
            by_view=True,
            query=True,
        ),
        **_entries(
            _ROUTED,
            "init current_device set_device synchronize can_device_access_peer",
            "On `cpu`, every index names the CPU.",
        ),
        **_entries(_EMULATED, "device device_of", "They select the back end's device.", kept=True),
        **_entries(
            _EMULATED,
            "get_device_properties",
            "It gives the real name and memory, and capability 8.0. On `sim` it describes the "
            "chosen card.",
            query=True,
        ),
        **_entries(
            _EMULATED,
            "get_device_name get_device_capability",
            "They agree with `get_device_properties`.",
            query=True,
        ),
        **_entries(
            _ROUTED,
            "is_bf16_supported is_tf32_supported",
            "The fallback reports that bfloat16 is supported and TF32 is not.",
            query=True,
        ),
        **_entries(
            _EMULATED,
            "get_arch_list get_gencode_flags",
            "They name the capability that `get_device_capability` reports.",
            by_view=True,
        ),
        **_entries(
            _ROUTED,
            "utilization memory_usage temperature power_draw clock_rate",
            "Use the vendor's or the system's monitor. Only `sim` makes up a reading.",
            vendor_only=True,
        ),
        **_entries(
            _EMULATED,
            "has_half has_magma AcceleratorError CudaError DeferredCudaCallError "
            "OutOfMemoryError cudaStatus error",
            "torch's own constants and exceptions are kept.",
            kept=True,
        ),
    },
    "Memory": {
        **_entries(
            _ROUTED,
            "memory_allocated max_memory_allocated memory_reserved max_memory_reserved "
            "memory_stats memory_stats_as_nested_dict reset_peak_memory_stats "
            "reset_accumulated_memory_stats empty_cache",
            "On `cpu` the counters read 0. On `mps` a peak is the highest value read so far.",
        ),
        **_entries(
            _ROUTED,
            "mem_get_info get_per_process_memory_fraction set_per_process_memory_fraction",
            "On `cpu` they describe the host's memory, and the fraction is not enforced.",
        ),
        **_entries(
            _ROUTED,
            "memory_summary get_allocator_backend",
            "The fallback gives a short summary of the counters, and the name `native`.",
        ),
        **_entries(
            _EMULATED,
            "device_memory_used list_gpu_processes",
            "They use `mem_get_info` and this process's counters.",
        ),
        **_entries(
            _ROUTED,
            "memory memory_cached max_memory_cached reset_max_memory_allocated "
            "reset_max_memory_cached",
            "These are other names for the memory functions.",
            kept=True,
        ),
        **_entries(
            _ROUTED,
            "memory_snapshot",
            "It is empty on `cpu`. It is unsupported on `mps`, and where the vendor has none.",
        ),
        **_entries(
            _ROUTED,
            "host_memory_stats host_memory_stats_as_nested_dict "
            "reset_accumulated_host_memory_stats reset_peak_host_memory_stats",
            "In the fallback, the counters read 0.",
        ),
        **_entries(
            _NO_OP, "ipc_collect caching_allocator_enable", "They only manage CUDA's own allocator."
        ),
        **_entries(
            _EMULATED, "caching_allocator_disabled", "The block of code runs, but caching stays on."
        ),
        **_entries(
            _ROUTED,
            "caching_allocator_alloc caching_allocator_delete",
            "The fallback gives the memory of a tensor, which is kept until you delete it.",
        ),
        **_entries(
            _ROUTED,
            "MemPool use_mem_pool",
            "The fallback places tensors as usual, and refuses a pool with its own allocator.",
            together_with="MemPool",
        ),
        **_entries(
            _ROUTED,
            "CUDAPluggableAllocator",
            "Only `sim` accepts one, for a `MemPool`; elsewhere keep the default allocator.",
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
            "The numbers are repeatable, but differ from NVIDIA's. On `cpu`, the host and the GPU "
            "share one generator.",
        ),
        **_entries(
            _EMULATED,
            "set_rng_state set_rng_state_all",
            "If a state from an NVIDIA GPU does not suit the device, it is used as a seed, with a "
            "warning.",
        ),
        **_entries(_EMULATED, "default_generators", "These are the back end's generators."),
        **_entries(
            _ROUTED, "random", "This submodule has the functions for random numbers.", kept=True
        ),
    },
    "Streams and events": {
        **_entries(
            _ROUTED,
            "Stream Event StreamContext stream set_stream current_stream default_stream",
            "On `cpu` and `mps` work runs in program order, and events use the host's clock.",
        ),
        **_entries(
            _ROUTED, "streams", "This submodule has the stream and event classes.", kept=True
        ),
        **_entries(_EMULATED, "execute_on_streams", "It uses the back end's streams.", kept=True),
        **_entries(
            _ROUTED,
            "ExternalStream get_stream_from_external",
            "They take the device's own stream handles. They raise an error if the vendor has "
            "neither name, as in older releases of `torch_npu`.",
            not_always_on=("npu",),
        ),
        **_entries(
            _ROUTED,
            "get_sync_debug_mode set_sync_debug_mode",
            "The fallback stores the mode, and reports nothing.",
        ),
    },
    "Graphs": {
        **_entries(
            _ROUTED,
            "CUDAGraph graph graph_pool_handle is_current_stream_capturing",
            "The fallback records the operators, and runs them again at each replay.",
            together_with="CUDAGraph",
        ),
        **_entries(
            _ROUTED,
            "make_graphed_callables",
            "The fallback returns the callables, which then run eagerly.",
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
            "They work as constructors, and in `isinstance`, `Tensor.type` and "
            "`set_default_tensor_type`.",
            kept=True,
        ),
        **_entries(_ROUTED, _LEGACY_STORAGES, "They create storages on the back end.", kept=True),
        **_entries(
            _UNSUPPORTED, "sparse", "Use `torch.sparse_coo_tensor(..., device='cuda')` instead."
        ),
    },
    "Tools": {
        **_entries(
            _ROUTED,
            "nvtx.range_push nvtx.range_pop nvtx.range_start nvtx.range_end nvtx.mark",
            "They go to the vendor's markers: `mstx` on Ascend, and `cnpx` on Cambricon. The "
            "fallback only tracks how ranges nest.",
        ),
        **_entries(_ROUTED, "nvtx", "`nvtx.range` calls `range_push` and `range_pop`.", kept=True),
        **_entries(
            _NO_OP, "profiler.start profiler.stop", "They only signal to NVIDIA's profilers."
        ),
        **_entries(
            _NO_OP, "profiler", "`profiler.profile` only calls `start` and `stop`.", kept=True
        ),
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
            "The answer is always false.",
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
            "It gives a fixed recent version, because programs check it before they use bfloat16.",
            by_view=True,
        ),
        **_entries(
            _NO_OP, "nccl.is_available", "The answer is always false.", by_view=True, result=False
        ),
        **_entries(_UNSUPPORTED, "nccl", "Use `torch.distributed`.", by_view=True),
        **_entries(
            _ROUTED, "comm", "Its functions make ordinary copies between devices.", kept=True
        ),
        **_entries(_UNSUPPORTED, "gds", "Read the file on the host, then call `.to('cuda')`."),
        **_entries(
            _UNSUPPORTED,
            "GreenContext green_contexts",
            "Only NVIDIA GPUs can be partitioned this way; use the whole device.",
        ),
    },
}

TABLE = {name: entry for section in SECTIONS.values() for name, entry in section.items()}
