"""PyTorch's OpInfo database without computing, against the computing virtual GPU.

Each sample runs twice, the second time with unknown inputs. Both must allocate and release the
same blocks in the same order, and give results of the same layout.
`python tests/python/_sim/shapes.py [NAME...]` checks every entry; the tests check a sample.
"""

import itertools
import sys
import warnings
from unittest import mock

import torch
from opinfo import ENTRIES, SAMPLES_PER_ENTRY, copy_to
from torch.utils._pytree import tree_leaves, tree_map, tree_map_only

import uncuda
from uncuda._base import log
from uncuda._sim import install

TYPES = (torch.float32, torch.bfloat16)


def _layout(tensor):
    if tensor.layout is not torch.strided:
        return tensor.shape, tensor.dtype
    strides = [stride for stride, size in zip(tensor.stride(), tensor.shape) if size > 1]
    return tensor.shape, tensor.dtype, strides if tensor.numel() else None


def _last_first(tensor):
    """The same values with the second dimension innermost, as in `channels_last`."""
    if tensor.dim() < 2 or tensor.layout is not torch.strided:
        return tensor
    axis = min(1, tensor.dim() - 2)
    moved = tensor.detach().movedim(axis, -1).contiguous().movedim(-1, axis)
    return moved.requires_grad_(tensor.requires_grad)


def _footprint(name, op, sample, permuted):
    def place(value):
        if isinstance(value, torch.Tensor):
            return copy_to("cuda", value)
        return "cuda" if isinstance(value, str | torch.device) and str(value) == "cpu" else value

    first, args, kwargs = tree_map(place, (sample.input, list(sample.args), sample.kwargs))
    if "input" in permuted:
        first = tree_map_only(torch.Tensor, _last_first, first)
    if name == "tensor_split" and torch.is_tensor(args[0]):
        args[0] = args[0].cpu()
    library = install.load(quiet=True).library
    library.call("compute_only_scalars", True)
    torch._C._cuda_clearCublasWorkspaces()
    torch.cuda.reset_accumulated_memory_stats()
    try:
        results = [v for v in tree_leaves(op(first, *args, **kwargs)) if torch.is_tensor(v)]
        inputs = [v for v in tree_leaves((first, args, kwargs)) if getattr(v, "requires_grad", 0)]
        outputs = [v for v in results if v.requires_grad and v.layout is torch.strided]
        if inputs and outputs:
            upstream = [v.new_ones(v.shape) for v in outputs]
            if "gradient" in permuted:
                upstream = [_last_first(v) for v in upstream]
            results += torch.autograd.grad(outputs, inputs, upstream, allow_unused=True)
    finally:
        library.call("compute_only_scalars", False)
    requested = torch.cuda.memory_stats()["requested_bytes.all.allocated"]
    return [_layout(v) for v in results if v is not None], requested


def _samples(op):
    torch.manual_seed(0)
    for dtype in set(TYPES) & set(op.supported_dtypes("cpu")):
        trains = op.supports_autograd and dtype in op.supported_backward_dtypes("cpu")
        samples = list(op.sample_inputs("cpu", dtype, requires_grad=trains))
        some = samples[:: max(1, len(samples) // SAMPLES_PER_ENTRY)]
        yield from itertools.product(some, ["", "input", "gradient"])


def differences(names):
    """For each entry that differs, its first difference."""
    warnings.simplefilter("ignore")
    samples = {name: list(_samples(ENTRIES[name])) for name in names}

    def footprints(name):
        for sample in samples[name]:
            try:
                yield _footprint(name, ENTRIES[name], *sample)
            except Exception as error:
                yield " ".join(repr(error).split())[:200]

    with uncuda.activate("sim", quiet=True):
        computed = {name: list(footprints(name)) for name in names}
    found = {}
    with uncuda.activate(no_compute=True), mock.patch.object(log, "warn_once") as warned:
        for name in names:
            warned.reset_mock()
            for sample, expected, actual in zip(samples[name], computed[name], footprints(name)):
                if actual != expected and not isinstance(expected, str):
                    found.setdefault(
                        name, f"{sample[1]} {sample[0].summary()}\n  {expected}\n  {actual}"
                    )
            if ruleless := {call.args[0].split()[0] for call in warned.call_args_list}:
                found.setdefault(name, f"computed {sorted(ruleless)}")
    return found


if __name__ == "__main__":
    chosen = sys.argv[1:] or list(ENTRIES)
    differing = differences(chosen)
    for entry, difference in differing.items():
        print(f"{entry}: {difference}")
    print(f"{len(chosen) - len(differing)} of {len(chosen)} agree")
