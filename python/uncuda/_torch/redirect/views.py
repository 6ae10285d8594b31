"""Shows CUDA to the program, and the real device to torch and to code that knows it."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable, Iterable
from typing import Any

import torch

from uncuda import _core
from uncuda._backends.target import Target
from uncuda._base.journal import Journal
from uncuda._base.modules import ModuleWithProperties
from uncuda._tables import cuda_release
from uncuda._tables.backends import Backend

from . import awareness, routes

# These pick compiled kernels by device type, and would pick CUDA's.
_ALWAYS_TRUTH = (
    *("torch", "torchvision", "torchaudio", "triton", "uncuda", "ascend_compat"),
    *("vllm", "bitsandbytes", "xformers"),
    "torch.testing._internal.optests",
)
_ALWAYS_CUDA = (
    # For `torchrun --nproc-per-node gpu`.
    "torch.distributed.run",
    # Libraries build their GPU tests on these helpers.
    "torch.testing._internal",
    # It pins the copies of an asynchronous checkpoint only if there is a GPU.
    "torch.distributed.checkpoint._state_dict_stager",
)
_CUDA_ON_HOST = (
    # They pin batches only when they see an accelerator.
    *("torch.utils.data.dataloader", "torch.utils.data._utils.pin_memory"),
    # SyncBatchNorm refuses the CPU.
    "torch.nn.modules.batchnorm",
)
_CUDA_ON_DEVICES = (
    # Printed tensors and exported programs name the device as the program does.
    *("torch._tensor_str", "torch._export.serde.serialize", "torch.nn.modules.container"),
    # `move_to_device_pass` looks devices up by their names.
    "torch.export.passes",
    # These refuse devices that they do not know. The first recomputes dropout in compiled code.
    *("torch._prims.rng_prims", "torch.testing._internal.optests.autograd_registration"),
    *("torch.utils._content_store", "torch.quantization._quantized_conversions"),
    "torch._higher_order_ops.associative_scan",
    # These would take a tensor on the device for one on the host.
    *("torch.nn.utils.rnn", "torch.nn.utils._expanded_weights.expanded_weights_impl"),
    *("torch.autograd._functions.tensor", "torch.utils.viz._cycles"),
    # `save_on_cpu` pins memory, and the compiler keeps the random state, only if there is a GPU.
    *("torch.autograd.graph", "torch._dynamo.convert_frame"),
    # SyncBatchNorm reads counts back to the host unless it sees a capture.
    "torch.nn.modules._functions",
    # These round sizes as CUDA's allocator does.
    *("torch.distributed._tools.mem_tracker", "torch.distributed._tools.sac_estimator"),
    # It would read the host's random state as the device's.
    "torch.distributed._local_tensor",
)
# In deterministic mode it avoids some of CUDA's kernels, which would then be refused.
_CUDA_WHEN_STRICT = ("torch.nn.functional",)
_CUDA_ON_MPS = (
    # Told of MPS, the first refuses to pin batches, and the second leaves inputs where they are.
    *("torch.utils.data.dataloader", "torch.nn.parallel.data_parallel"),
    # These refuse SyncBatchNorm, and a norm with a `dtype`.
    *("torch.nn.modules.batchnorm", "torch.functional"),
)
# These take the view of whoever calls them.
_HELPERS = (*sys.stdlib_module_names, "typing_extensions", "pynvml", "torch.cuda.amp.common")
_also_truth: dict[str, None] = {}
_without_binaries: dict[str, None] = {}
_RELEASE_WITHOUT_BINARIES = "0.0"

routes.trampoline_codes.append(awareness.of.__code__)


class _VersionModule(ModuleWithProperties):
    @property
    def cuda(self) -> str | None:
        built_with = vars(self)["cuda"]
        if built_with and _without_binaries:
            caller = str(sys._getframe(1).f_globals.get("__name__"))
            if caller.partition(".")[0] in _without_binaries:
                return _RELEASE_WITHOUT_BINARIES
        return built_with or (cuda_release.VERSION if _core.caller_sees_cuda(1) else None)

    @cuda.setter
    def cuda(self, value: Any) -> None:
        vars(self)["cuda"] = value


class _CudaModule(ModuleWithProperties):
    @property
    def _initialized(self) -> bool:
        """Copies of torch's activation checkpointing save the random state only if it is true."""
        if not _core.caller_sees_cuda(1):
            return bool(vars(self)["_initialized"])
        with routes.seeing_cuda():
            return bool(self.is_initialized())

    @_initialized.setter
    def _initialized(self, value: bool) -> None:
        vars(self)["_initialized"] = value


def _is_cuda(tensor_of: Callable[[Any], Any]) -> property:
    """torch's own property would ask from torch's frame, and get the truth."""

    def is_cuda(self: Any) -> bool:
        return _core.caller_sees_cuda(1) and _core.cuda_index_of(tensor_of(self).device) is not None

    return property(is_cuda)


def withhold_cuda_binaries(package: str, journal: Journal) -> None:
    """On a CUDA build of torch, tell the package a release of CUDA that no binary is built for.

    Told of none, it would also pass over kernels that are written in Triton, which do run.
    """
    journal.set_item(_without_binaries, package, None)


def show(target: Target, journal: Journal, also_truth: Iterable[str] = ()) -> None:
    """Set who sees CUDA. `also_truth` names packages that are known only at run time."""
    for package in also_truth:
        journal.set_item(_also_truth, package, None)
    record = target.record
    truth = [*_ALWAYS_TRUTH, *record.native_libraries, *filter(None, [record.adapter])]
    cuda: tuple[str, ...] = _CUDA_ON_HOST if target.is_host else _CUDA_ON_DEVICES
    cuda += _CUDA_WHEN_STRICT if target.options.strict else ()
    cuda += _CUDA_ON_MPS if record.backend is Backend.MPS else ()
    if target.reports_cuda:
        _core.show_cuda([*truth, *_also_truth], [*_ALWAYS_CUDA, *cuda], _HELPERS)


def _tell_aware_code(target: Target, journal: Journal) -> None:
    journal.on_undo(_core.judge_awareness_by, None)
    _core.judge_awareness_by(functools.partial(awareness.of, target.device_type))


def _hide_other_accelerators(journal: Journal) -> None:
    """Launchers such as Lightning prefer them to CUDA, and would leave the chosen back end."""
    built = [torch.backends.mps, torch.mps] if torch.backends.mps.is_built() else []
    for module in [*built, *([torch.xpu] if torch.xpu._is_compiled() else [])]:
        absent = routes.returning(False)
        routes.replace(journal, module, "is_available", "", absent, by_view=True, query=True)


def install(target: Target, journal: Journal) -> None:
    journal.set(torch.Tensor, "is_cuda", _core.make_is_cuda(torch._C.TensorBase, torch.device))
    journal.set(torch.UntypedStorage, "is_cuda", _is_cuda(lambda storage: storage))
    journal.set(torch.TypedStorage, "is_cuda", _is_cuda(lambda typed: typed._untyped_storage))
    journal.set(torch.nn.utils.rnn.PackedSequence, "is_cuda", _is_cuda(lambda packed: packed.data))
    for module, with_views in ((torch.version, _VersionModule), (torch.cuda, _CudaModule)):
        journal.on_undo(setattr, module, "__class__", type(module))
        module.__class__ = with_views
    if target.record.backend in (Backend.SIM, Backend.CPU):
        _hide_other_accelerators(journal)
    else:
        _tell_aware_code(target, journal)
    journal.on_undo(_core.show_truth)
    show(target, journal)
