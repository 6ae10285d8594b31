"""The task runtime's descriptors, argument lists and callables."""

import ctypes
import struct
import weakref

import numpy as np
import pytest
import torch

import support
from uncuda import tasks
from uncuda.tasks import (
    ArgDirection,
    ChipCallable,
    ChipStorageTaskArgs,
    ContinuousTensor,
    CoreCallable,
    DataType,
    TaskArgs,
    TensorArgType,
    make_tensor_arg,
)

LISTS = pytest.mark.parametrize("kind", [TaskArgs, ChipStorageTaskArgs])


def test_the_other_names_import_without_torch():
    source = """
        import sys, task_interface, _task_interface, uncuda.tasks
        assert task_interface.ChipWorker is uncuda.tasks.ChipWorker
        assert _task_interface.TaskArgs is task_interface.TaskArgs and _task_interface._ChipWorker
        print("torch" in sys.modules, "numpy" in sys.modules)
    """
    assert support.succeeded(support.python(source)) == "False False"


def test_dtypes():
    assert [tasks.get_element_size(dtype) for dtype in DataType] == [4, 2, 4, 2, 1, 1, 2, 8, 8]
    assert tasks.get_dtype_name(DataType(6)) == "BFLOAT16"
    assert tasks.arg_direction_name(ArgDirection(3)) == "INOUT"
    assert tasks.torch_dtype_to_datatype(torch.bfloat16) is DataType.BFLOAT16
    with pytest.raises(KeyError):
        tasks.torch_dtype_to_datatype(torch.uint64)


def test_scalars():
    values = [1.0, ctypes.c_float(1), ctypes.c_double(1), -1, ctypes.c_int8(-2), True, 1e300]
    bits = [0x3F800000, 0x3F800000, 0x3FF << 52, 2**64 - 1, 2**64 - 2, 1, 0x7F800000]
    assert [tasks.scalar_to_uint64(value) for value in values] == bits


def test_descriptor():
    tensor = ContinuousTensor.make(0x1000, (2, 3), DataType.FLOAT32)
    assert repr(tensor) == "ContinuousTensor(data=0x1000, shapes=(2, 3), dtype=FLOAT32)"
    tensor.shapes = (7,)
    assert (tensor.ndims, tensor.nbytes()) == (1, 28)
    for shapes in [(1,) * 6, (-1,), (2**32,)]:
        with pytest.raises(ValueError):
            tensor.shapes = shapes


@LISTS
def test_lists_give_live_references_and_keep_their_order(kind):
    args = kind()
    args.add_tensor(ContinuousTensor())
    reference = args.tensor(0)
    for _ in range(15):
        args.add_tensor(reference)
    reference.data = 64
    args.add_scalar(2**64 - 1)
    assert (args.tensor(0).data, args.tensor(1).data) == (64, 0)
    assert (args.scalar(0), len(args)) == (2**64 - 1, 17)
    with pytest.raises(RuntimeError):
        args.add_tensor(reference)
    for read, index in [(args.tensor, -1), (args.tensor, 16), (args.scalar, 1)]:
        with pytest.raises(IndexError):
            read(index)


def test_tags():
    args = TaskArgs()
    args.add_tensor(ContinuousTensor())
    args.add_tensor(ContinuousTensor())
    args.set_tag(1, TensorArgType.NO_DEP)
    assert [args.tag(0), args.tag(1)] == [TensorArgType.INPUT, TensorArgType.NO_DEP]


def test_chip_layout_and_capacity():
    args = ChipStorageTaskArgs()
    args.add_tensor(ContinuousTensor.make(0x1000, (2, 3), DataType.INT64))
    for value in range(128):
        args.add_scalar(value)
    with pytest.raises(IndexError):
        args.add_scalar(0)
    raw = ctypes.string_at(args.__ptr__(), args.sizeof())
    assert struct.unpack_from("Q6IB", raw) == (0x1000, 2, 3, 0, 0, 0, 2, 7)
    assert struct.unpack("Qii", raw[1656:]) == (127, 1, 128)


@LISTS
@pytest.mark.parametrize("zeros", [torch.zeros, np.zeros])
def test_every_copy_keeps_the_tensor_alive(kind, zeros):
    tensor = zeros(4, dtype=torch.int32 if zeros is torch.zeros else np.int32)
    alive = weakref.ref(tensor)
    first, second = TaskArgs(), kind()
    first.add_tensor(make_tensor_arg(tensor))
    second.add_tensor(first.tensor(0))
    del tensor, first
    assert alive() is not None
    second.clear()
    assert alive() is None


def test_tensors_that_a_kernel_would_misread_are_refused():
    for tensor in [
        torch.zeros(2, 3).T,
        torch.zeros(2, device="meta"),
        torch.zeros(2).double(),
        torch.zeros(2).to_sparse(),
        torch.zeros([1] * 6),
        np.zeros(4, "f4")[::2],
        np.zeros(2, ">f4"),
    ]:
        with pytest.raises(ValueError):
            make_tensor_arg(tensor)


def test_a_virtual_gpus_tensor_is_host_memory(gpu):
    described = make_tensor_arg(torch.full((2,), 7, dtype=torch.uint8, device="cuda"))
    assert ctypes.string_at(described.data, described.nbytes()) == b"\7\7"


def test_callables():
    core = CoreCallable.build([ArgDirection.IN, ArgDirection.OUT], b"123456789")
    assert repr(core) == "CoreCallable(sig_count=2, binary_size=9)"
    assert ctypes.string_at(core.buffer_ptr(), core.buffer_size())[128:] == b"123456789"
    chip = ChipCallable.build([], "f", b"abc", [(4, core), (9, core)])
    assert (
        repr(chip)
        == 'ChipCallable(func_name="f", config_name="", sig_count=0, binary_size=3, child_count=2)'
    )
    assert [chip.child_offset(0), chip.child_offset(1), chip.child_func_id(1)] == [64, 256, 9]
    assert chip.child(1).sig(1) is ArgDirection.OUT
    with pytest.raises(IndexError):
        chip.child(2)
    for signature, name, children in [
        ([ArgDirection.IN] * 17, "f", []),
        ([], "f" * 64, []),
        ([], "f", [(0, core)] * 33),
    ]:
        with pytest.raises(ValueError):
            ChipCallable.build(signature, name, b"", children)
