"""`__cuda_array_interface__` on the virtual GPU."""

import gc
import weakref

import pytest
import torch


class Array:
    def __init__(self, tensor, **changes):
        self.tensor = tensor
        self.__cuda_array_interface__ = {**tensor.__cuda_array_interface__, **changes}


def test_a_tensor_describes_itself(sim):
    x = torch.zeros(4, 6, device="cuda")
    assert x.__cuda_array_interface__ == {
        "typestr": "<f4",
        "shape": (4, 6),
        "strides": None,
        "data": (x.data_ptr(), False),
        "version": 2,
    }
    assert x.t().__cuda_array_interface__["strides"] == (4, 24)
    assert x[:0].__cuda_array_interface__["data"] == (0, False)
    assert not hasattr(x.cpu(), "__cuda_array_interface__")
    with pytest.raises(RuntimeError, match="requires grad"):
        _ = x.requires_grad_().__cuda_array_interface__


@pytest.mark.parametrize("make", [torch.as_tensor, torch.asarray])
@pytest.mark.parametrize("dtype", [torch.bool, torch.int8, torch.bfloat16, torch.complex64])
def test_a_tensor_shares_an_arrays_memory_and_keeps_it(sim, make, dtype):
    x = torch.zeros(4, 6, dtype=dtype, device="cuda")
    array = Array(x[1:, ::2].t())
    alive, before = weakref.ref(array), torch.cuda.memory_allocated()
    shared = make(array)[1:]
    del array
    gc.collect()
    shared.fill_(1)
    assert shared.is_cuda and shared.dtype == dtype and alive()
    assert x.ne(0).sum() == 6 and x[1:, 2::2].ne(0).all()
    assert torch.cuda.memory_allocated() == before
    del shared
    gc.collect()
    assert not alive()


def test_copies_and_refusals(sim):
    x = torch.arange(3.0, device="cuda:1")
    assert torch.as_tensor(Array(x), device="cuda:1").data_ptr() == x.data_ptr()
    assert torch.as_tensor(Array(x), dtype=torch.int32, device="cpu").tolist() == [0, 1, 2]
    assert torch.as_tensor(Array(x[:0])).shape == (0,)
    with pytest.raises(TypeError, match="read only"):
        torch.as_tensor(Array(x, data=(x.data_ptr(), True)))
    with pytest.raises(ValueError, match="strides"):
        torch.as_tensor(Array(x, strides=(3,)))
    with pytest.raises(TypeError, match="no dtype"):
        torch.as_tensor(Array(x, typestr=">f4"))
