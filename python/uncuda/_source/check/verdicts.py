"""What a use of CUDA comes to on a back end, from the tables that activation reads."""

from __future__ import annotations

import functools
import re
from typing import NamedTuple

from uncuda._backends.visible_devices import CUDA_VARIABLE
from uncuda._tables import cuda_operators
from uncuda._tables.backends import Backend, Record
from uncuda._tables.cuda_names import HOMES, TABLE, Entry, Kind
from uncuda._tables.obstacles import obstacle_for
from uncuda._tables.packages import SUPPLIED, describe_missing, supplied_for
from uncuda._tables.private_cuda_names import PRIVATE_HELPERS, PRIVATE_TABLE
from uncuda._tables.properties import Sensors
from uncuda._tables.torch_releases import OLDEST_TORCH

from ..scan.names import Scope
from ..scan.source import Source
from .report import NEEDS_WRAPPER, TRANSPARENT, UNKNOWN, UNSUPPORTED


class Use(NamedTuple):
    #: A key of KINDS.
    kind: str
    name: str
    #: Under an `if`, or a `try` that catches its failure; or only an optional requirement.
    guarded: bool = False
    #: For a feature of CUDA source or of nvidia-smi that is refused: what to do instead.
    advice: str = ""


class Verdict(NamedTuple):
    status: str
    outcome: str
    suggestion: str = "Start the program with `uncuda run`."


KINDS = {
    "api": "A CUDA name in torch",
    "operator": "An operator that torch has only for CUDA",
    "device": "A CUDA device string",
    "tensor": "Tensor.cuda or Tensor.is_cuda",
    "collective": "The NCCL back end",
    "variable": "An environment variable of CUDA's",
    "library": "A library written for CUDA",
    "requirement": "A requirement written for CUDA",
    "extension": "CUDA source, or an extension built from it",
    "tool": "One of NVIDIA's programs",
}
_OLDEST = ".".join(map(str, OLDEST_TORCH))
OLD_TORCH = f"torch<{_OLDEST}"
#: Those that uncuda supplies or adapts, and FlashAttention's compiled part.
ADAPTED = (*SUPPLIED, "flash_attn_2_cuda", "flash_attn_cuda", "triton", "pynvml", "deepspeed")

_PRIVATE = {
    **PRIVATE_HELPERS,
    **dict.fromkeys(
        ("_snapshot", "_dump_snapshot", "_save_segment_usage", "_save_memory_usage"),
        TABLE["memory_snapshot"],
    ),
    "_record_memory_history": PRIVATE_TABLE["_cuda_record_memory_history"]._replace(
        kind=Kind.ROUTED
    ),
    "_set_allocator_settings": PRIVATE_TABLE[
        "_cuda_cudaCachingAllocator_set_allocator_settings"
    ]._replace(kind=Kind.ROUTED),
    "_is_in_bad_fork": PRIVATE_TABLE["_cuda_isInBadFork"],
    "_CudaDeviceProperties": TABLE["get_device_properties"],
}
# The members of `torch.cuda.cudart()`.
_RUNTIME = (
    *("cudaProfilerStart", "cudaProfilerStop", "cudaHostRegister", "cudaHostUnregister"),
    *("cudaMemGetInfo", "cudaGetErrorString", "cudaError", "cudaStreamCreate", "cudaStreamDestroy"),
)
_OUTSIDE_CUDA = {
    "torch.backends.cudnn": "cuDNN's flags have no effect, and its version is nominal.",
    "torch.backends.cuda": "The flags are kept, but no kernel of NVIDIA's runs.",
    "torch.testing._internal": "torch's test helpers see the device as CUDA's.",
    "torch.Tensor.cuda": "It means the back end's device.",
    "torch.Tensor.is_cuda": "It is true of tensors on the back end's device.",
    "torch.nn.Module.cuda": "It means the back end's device.",
    "torch.version.cuda": "It is a nominal version if torch was built without CUDA.",
    "torch.profiler.ProfilerActivity.CUDA": "The profiler records what it can on this device.",
    "torch.autograd.ProfilerActivity.CUDA": "The profiler records what it can on this device.",
    "torch.nn.attention.SDPBackend": "Attention uses the back end's kernels, or those of `--gpu`.",
    "torch.autograd.DeviceType.CUDA": "The profiler records what it can on this device.",
    "torch.profiler._utils._init_for_cuda_graphs": "It only starts and stops the profiler.",
    "torch.distributed.is_nccl_available": "It is true; the back end's collectives stand in.",
    "torch.distributed.ProcessGroupNCCL.Options": "NCCL's options have no effect.",
    "torch.autograd.profiler.emit_nvtx": "It does nothing.",
}
# Whether these run depends on the release or the build that is installed.
_SOMETIMES = ("bitsandbytes", "vLLM", "mamba_ssm", "causal_conv1d")
_SIMULATED = ("numba.cuda", "numba_cuda")
_NATIVE = Verdict(TRANSPARENT, "It runs as it is.", "Nothing needs to change.")
_TRY_IT = "Try it with `uncuda run`."


def _is_under(name: str, prefix: str) -> bool:
    return f"{name}.".startswith(f"{prefix}.")


def _has_vendor(record: Record) -> bool:
    return record.backend not in (Backend.SIM, Backend.CPU, Backend.MPS)


def _cuda_name(name: str, record: Record) -> Verdict:
    """The name is what follows `torch.cuda.`."""
    if _is_under(name, "_compile_kernel"):
        advice = "Build it with torch.utils.cpp_extension.load_inline."
        return _cuda_source(Use("extension", "NVRTC", advice=advice), record)
    if name.startswith("cudart()."):
        if name.removeprefix("cudart().") in _RUNTIME:
            return _of_entry(TABLE["cudart"], record)
        return Verdict(UNSUPPORTED, "There is no CUDA runtime.", "Use torch.cuda's own functions.")
    parts = name.split(".")
    if parts[0] in HOMES and parts[1:] and (parts[1] in TABLE or parts[1].startswith("_")):
        del parts[0]
    entry = TABLE.get(".".join(parts[:2])) or TABLE.get(parts[0]) or _PRIVATE.get(parts[0])
    if entry and parts[0] in Sensors._fields and record.backend is Backend.SIM:
        return Verdict(NEEDS_WRAPPER, "It gives the nominal reading of an idle card.")
    return _of_entry(entry, record)


def _of_entry(entry: Entry | None, record: Record) -> Verdict:
    if entry is None:
        return Verdict(UNKNOWN, "uncuda does not translate this name.", _TRY_IT)
    if (entry.vendor_only and _has_vendor(record)) or record.backend.value in entry.not_always_on:
        return Verdict(UNKNOWN, f"It runs if torch.{record.device_type} has it.", entry.note)
    if entry.kind is Kind.UNSUPPORTED or (entry.vendor_only and record.backend is not Backend.SIM):
        return Verdict(UNSUPPORTED, "It raises UnsupportedError.", entry.note)
    # Some of these serve the virtual GPU's memory tools, so only their notes can say what happens.
    happens = {Kind.ROUTED: "goes to the back end", Kind.NO_OP: "is accepted"}
    return Verdict(NEEDS_WRAPPER, f"It {happens.get(entry.kind, 'is emulated')}. {entry.note}")


def _api(name: str, record: Record) -> Verdict:
    if name == "torch.cuda" or name.startswith("torch.cuda.__"):
        return Verdict(NEEDS_WRAPPER, "It answers for the back end.")
    if name.startswith("torch.cuda."):
        return _cuda_name(name.removeprefix("torch.cuda."), record)
    if name == "torch.utils.cpp_extension.CUDA_HOME" and record.backend is Backend.SIM:
        return Verdict(NEEDS_WRAPPER, "It is a folder with uncuda's stand-in for nvcc.")
    for prefix, outcome in _OUTSIDE_CUDA.items():
        if _is_under(name, prefix):
            return Verdict(NEEDS_WRAPPER, outcome)
    return _of_entry(PRIVATE_TABLE.get(name.removeprefix("torch._C.")), record)


def _operator(name: str, record: Record) -> Verdict:
    entry = cuda_operators.entry_of_spelling(name)
    assert entry
    if entry.kind is cuda_operators.Kind.SERVED:
        return Verdict(NEEDS_WRAPPER, f"It is served. {entry.note}")
    if entry.kind is cuda_operators.Kind.INTERNAL:
        return Verdict(UNKNOWN, f"torch calls it only on a real CUDA device. {entry.note}", _TRY_IT)
    if entry.kind is cuda_operators.Kind.DEVICE or _has_vendor(record):
        return Verdict(UNKNOWN, "It runs if the device has a kernel for it.", entry.note)
    return Verdict(UNSUPPORTED, "It raises UnsupportedError.", entry.note)


def _nvidia_smi(use: Use, record: Record) -> Verdict:
    if record.answers_to_cuda:
        return Verdict(UNSUPPORTED, "It needs NVIDIA's driver.", "Ask torch.cuda instead.")
    if use.advice:
        return Verdict(UNSUPPORTED, "uncuda's stand-in for it exits with an error.", use.advice)
    return Verdict(NEEDS_WRAPPER, "uncuda's stand-in for it describes the device.")


def _cuda_source(use: Use, record: Record) -> Verdict:
    """For `.cu` files and the extensions that are built from them."""
    if record.backend is Backend.ROCM:
        return Verdict(UNKNOWN, "torch translates CUDA source to HIP.", "Try building it.")
    if use.advice:
        advice = f"{use.advice[0].upper()}{use.advice[1:].rstrip('.')}."
        return Verdict(UNSUPPORTED, "It cannot run here, even on the virtual GPU.", advice)
    if record.backend is Backend.SIM and use.name.endswith("/nvcc"):
        advice = "Call it by its name alone, or as $CUDA_HOME/bin/nvcc."
        return Verdict(UNKNOWN, "That path may not lead to uncuda's stand-in for nvcc.", advice)
    if record.backend is Backend.SIM:
        return Verdict(NEEDS_WRAPPER, "It is compiled for the virtual GPU, and runs on the CPU.")
    return Verdict(
        UNSUPPORTED,
        "CUDA source cannot run on this back end.",
        "Use `--backend sim`, or write the kernel with torch operators or Triton.",
    )


@functools.cache
def is_supplied(name: str) -> bool:
    """Read from the package's source, because importing it needs torch."""
    if (package := supplied_for(name)) is None:
        return False
    path, parts = package.folder, name.split(".")[1:]
    while parts and (path / parts[0]).is_dir():
        path /= parts.pop(0)
    is_module = parts and (path / f"{parts[0]}.py").is_file()
    path /= f"{parts.pop(0)}.py" if is_module else "__init__.py"
    if not parts:
        return True
    bound = Scope(None, None, Source(str(path)).codes).bindings
    return parts[0] in bound or parts[0] in ("__file__", "__name__", "__path__")


def _triton(record: Record) -> Verdict:
    unless = ", unless the vendor's Triton is installed" if _has_vendor(record) else ""
    return Verdict(NEEDS_WRAPPER, f"Its kernels are compiled for the CPU{unless}.")


def _has_ours(name: str, record: Record) -> bool:
    """A supplied package that is an obstacle too is supplied only for the virtual GPU."""
    return bool(supplied_for(name)) and (record.backend is Backend.SIM or not obstacle_for(name))


def _library(name: str, record: Record) -> Verdict:
    top = name.partition(".")[0]
    if record.answers_to_cuda:
        if top in ("triton", "deepspeed"):
            return _NATIVE
        return Verdict(UNKNOWN, "uncuda leaves it alone.", "Install a ROCm build, if it has one.")
    if record.backend is Backend.SIM and any(_is_under(name, each) for each in _SIMULATED):
        return Verdict(NEEDS_WRAPPER, "Numba's simulator runs its kernels, very slowly.")
    if (obstacle := obstacle_for(name)) and not _has_ours(name, record):
        status = UNKNOWN if obstacle.name in _SOMETIMES else UNSUPPORTED
        return Verdict(
            status, f"{obstacle.name}: {obstacle.reason}.", f"Way out: {obstacle.way_out}."
        )
    if top == "triton":
        return _triton(record)
    if top == "pynvml":
        sensors = "are nominal" if record.backend is Backend.SIM else "may not be supported"
        return Verdict(NEEDS_WRAPPER, f"It answers for the device; sensors {sensors}.")
    if top == "deepspeed":
        return Verdict(NEEDS_WRAPPER, "It is adapted; of its CUDA operators, only FusedAdam runs.")
    if (package := supplied_for(name)) is None:
        return Verdict(UNSUPPORTED, "It is compiled for NVIDIA GPUs.", "Use flash_attn itself.")
    if not is_supplied(name):
        return Verdict(UNSUPPORTED, "It is missing.", describe_missing(name))
    unless = "" if package.answers_probes else ", unless the program has a fallback"
    return Verdict(NEEDS_WRAPPER, f"uncuda supplies it{unless}.")


@functools.lru_cache(1024)
def module_of(requirement: str) -> str | None:
    """The library that a distribution holds, or "" for a part of CUDA; None for all others."""
    name = re.sub(r"[-_.]+", "_", requirement.lower())
    bare = re.sub(r"_cu(da)?\d+x?$", "", name)
    bare = {
        "cuda_python": "cuda",
        "cuda_bindings": "cuda",
        "nvidia_dali": "nvidia.dali",
        "nvidia_ml_py": "pynvml",
        "nvidia_ml_py3": "pynvml",
        "flashinfer_python": "flashinfer",
        "flash_attention": "flash_attn",
    }.get(bare, bare)
    if bare in ADAPTED or obstacle_for(bare):
        return bare
    is_cuda = re.search(r"\+cu\d|_cu(da)?\d+x?$|^nvidia_(cu|nccl)|^cuda_?toolkit|_cuda$", name)
    return "" if is_cuda else None


def _requirement(name: str, record: Record) -> Verdict:
    if name == OLD_TORCH:
        outcome = "The pin would install a torch that is too old for uncuda."
        return Verdict(UNKNOWN, outcome, f"Leave it out, and try torch {_OLDEST} or later.")
    module = module_of(name)
    package = SUPPLIED.get(module or "")
    if package and _has_ours(package.name, record) and not record.answers_to_cuda:
        outcome = f"uncuda supplies {package.contents}; the real package needs CUDA."
        # CuPy's wheels have other names, and do install.
        if package.requirement and not re.search(r"[-_]cuda\d", name):
            return Verdict(NEEDS_WRAPPER, outcome, "`uncuda run pip install` passes over it.")
        return Verdict(NEEDS_WRAPPER, outcome, "Leave it out when you install.")
    if module:
        return _library(module, record)
    outcome = "It is built for CUDA, which this back end does not use."
    return Verdict(UNKNOWN, outcome, "Install the build for this hardware, or leave it out.")


def _variable(name: str, record: Record) -> Verdict:
    if name == CUDA_VARIABLE:
        twin = record.visible_devices_variable
        return Verdict(NEEDS_WRAPPER, f"It is carried to {twin}." if twin else "It is honoured.")
    return Verdict(TRANSPARENT, "It sets up NVIDIA's software, which is not used.", _NATIVE[2])


def _unguarded(use: Use, record: Record) -> Verdict:
    kind, name = use.kind, use.name
    if record.backend is Backend.CUDA:
        return _NATIVE
    if kind == "extension":
        return _cuda_source(use, record)
    if kind == "library":
        return _library(name, record)
    if kind == "requirement":
        return _requirement(name, record)
    if kind == "tool":
        return _nvidia_smi(use, record)
    if record.answers_to_cuda:
        return _NATIVE
    if kind == "operator":
        return _operator(name, record)
    if kind == "api":
        return _api(name, record)
    if kind == "variable":
        return _variable(name, record)
    if kind == "collective":
        return Verdict(NEEDS_WRAPPER, f"Collectives run on {record.collective_backend}.")
    if name == ".is_cuda":
        return Verdict(NEEDS_WRAPPER, f"It is true of tensors on {record.device_type}.")
    return Verdict(NEEDS_WRAPPER, f"It means the {record.device_type} device.")


def judge(use: Use, record: Record) -> Verdict:
    verdict = _unguarded(use, record)
    if use.guarded and verdict.status == UNSUPPORTED:
        outcome = f"{verdict.outcome} The program may do without it."
        return Verdict(UNKNOWN, outcome, verdict.suggestion)
    return verdict
