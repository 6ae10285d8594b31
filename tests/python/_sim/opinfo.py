"""PyTorch's OpInfo database on the virtual GPU against the CPU, in float32.

`python tests/python/_sim/opinfo.py [NAME...]` checks every entry; the tests check a sample.
"""

import itertools
import sys
import warnings

import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

import uncuda
from uncuda._sim import install

SAMPLES_PER_ENTRY = 6

# Entries that do not agree, and why.
EXCEPTIONS = dict.fromkeys(
    (
        "jiterator_unary",
        "jiterator_binary",
        "jiterator_binary_return_by_ref",
        "jiterator_2inputs_2outputs",
        "jiterator_4inputs_with_extra_args",
    ),
    "compiles CUDA source, and fails on the CPU too",
)

ENTRIES = {
    ".".join(filter(None, (op.name, op.variant_test_name))): op
    for op in op_db
    if torch.float32 in op.supported_dtypes("cpu")
}


def _uninitialised(name):
    return "empty" in name or name in ("resize_", "resize_as_")


def copy_to(device, tensor):
    """Copy the whole storage: some samples rely on strides, or read outside their view."""
    source = tensor.detach()
    if source.layout is torch.strided:
        storage = source.untyped_storage().clone()
        storage = storage.cpu() if device == "cpu" else storage.cuda()
        moved = torch.empty(0, dtype=source.dtype, device=device)
        moved.set_(storage, source.storage_offset(), source.shape, source.stride())
    else:
        moved = source.to(device, copy=True)
    return moved.requires_grad_(tensor.requires_grad)


def _outcome(name, op, sample, device):
    def place(value):
        if isinstance(value, torch.Tensor):
            return copy_to(device, value)
        return device if isinstance(value, str | torch.device) and str(value) == "cpu" else value

    values = tree_map(place, (sample.input, list(sample.args), sample.kwargs))
    first, args, kwargs = values
    if name == "tensor_split" and torch.is_tensor(args[0]):
        args[0] = args[0].cpu()  # CUDA wants these indices on the host too.
    torch.manual_seed(0)
    result = op(first, *args, **kwargs)
    results = tree_leaves(result)

    inputs = [v for v in tree_leaves(values) if torch.is_tensor(v) and v.requires_grad]
    outputs = [
        v.to_dense() if v.layout is not torch.strided else v
        for v in tree_leaves(sample.output_process_fn_grad(result))
        if torch.is_tensor(v) and v.requires_grad
    ]
    gradients = ()
    if inputs and outputs:
        upstream = [torch.linspace(0.5, 1.5, v.numel()).view(v.shape).to(v) for v in outputs]
        gradients = torch.autograd.grad(outputs, inputs, upstream, allow_unused=True)
    if _uninitialised(name):
        return [v.shape for v in results]
    return [v.cpu() if torch.is_tensor(v) else v for v in (*results, *gradients)]


def check(name):
    """Raise if the entry disagrees. The virtual GPU must be active."""
    op, library = ENTRIES[name], install.load(quiet=True).library
    torch.manual_seed(0)
    library.call("borrow_host_randomness", True)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            samples = list(
                op.sample_inputs("cpu", torch.float32, requires_grad=op.supports_autograd)
            )
            step = max(1, len(samples) // SAMPLES_PER_ENTRY)
            for sample in itertools.islice(samples, 0, None, step):
                expected = _outcome(name, op, sample, "cpu")
                actual = _outcome(name, op, sample, "cuda")
                torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-4, equal_nan=True)
    finally:
        library.call("borrow_host_randomness", False)


def main(names):
    failed = set()
    with uncuda.activate("sim"):
        for name in names:
            try:
                check(name)
            except Exception as error:
                failed.add(name)
                print(f"{name}: {EXCEPTIONS.get(name) or ' '.join(repr(error).split())[:200]}")
    agreeing = len(names) - len(failed)
    print(f"{agreeing} of {len(names)} agree ({agreeing / len(names):.1%})")
    return 1 if failed - EXCEPTIONS.keys() else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(ENTRIES)))
