"""Who shares a device tensor's memory: lazy clones, other libraries and other processes."""

import os
import pickle
from multiprocessing.reduction import ForkingPickler

import pytest
import torch
from torch.nn import functional as F

from support import forked, succeeded, write

is_lazy = torch._C._is_cow_tensor


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.add_(x),
        lambda x: torch.add(x, 1, out=x),
        lambda x: x[1:].zero_(),
        lambda x: x.resize_(1000).fill_(7),
        lambda x: x.untyped_storage().resize_(0),
        lambda x: x.share_memory_().neg_(),
        lambda x: torch._foreach_mul_([x], 2),
        lambda x: F.batch_norm(torch.rand(2, 3, device=x.device), x, x.clone(), training=True),
    ],
)
def test_lazy_clone_shares_until_a_write(sim, change):
    first = torch.arange(3.0, device="cuda:1")
    second = first._lazy_clone()
    address = torch._C._data_address(first)
    assert (first + second).tolist() == [0, 2, 4]
    assert is_lazy(first) and torch._C._data_address(second) == address
    change(first)
    assert not is_lazy(first) and first.untyped_storage().device == second.device
    assert second.add_(1).tolist() == [1, 2, 3] and torch._C._data_address(second) == address
    assert is_lazy(second._lazy_clone())


def test_lazy_clone_is_charged_when_it_is_written(sim):
    def allocated():
        return torch.cuda.memory_stats(1)["allocated_bytes.all.allocated"]

    original = torch.ones(128, device="cuda:1")
    before = allocated()
    clone = original._lazy_clone()
    assert allocated() == before
    clone.zero_()
    original.zero_()
    assert allocated() == before + 512


def test_deterministic_mode_fills_new_tensors(sim):
    torch.use_deterministic_algorithms(True)
    try:
        assert torch.empty(64, device="cuda", dtype=torch.bfloat16).isnan().all()
        overlapping = torch.empty_strided((2, 3), (0, 1), device="cuda", dtype=torch.int16)
        assert (overlapping == 2**15 - 1).all()
    finally:
        torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize("export", [lambda x: x, torch.utils.dlpack.to_dlpack])
def test_dlpack_shares_the_memory(sim, export):
    original = torch.arange(6.0, device="cuda:1").view(2, 3).t()
    imported = torch.from_dlpack(export(original))
    assert imported.device == original.device and imported.stride() == original.stride()
    imported.mul_(2)
    assert original[2, 1] == 10
    del original
    assert imported.sum() == 30


def test_graph_safe_states_are_shared_and_clones_are_not(sim):
    generator = torch.Generator("cuda").manual_seed(1)
    shared, clone = generator.graphsafe_get_state(), generator.clone_state()
    first = torch.rand(4, device="cuda", generator=generator)
    assert (shared.get_offset(), clone.get_offset()) == (generator.get_offset(), 0)
    generator.graphsafe_set_state(clone)
    assert torch.equal(torch.rand(4, device="cuda", generator=generator), first)
    assert clone.get_offset() == shared.get_offset() > 0


def test_sending_takes_no_descriptor_for_each_tensor(sim):
    tensors = [torch.full((size,), size, device="cuda:1") for size in range(200)]
    before = len(os.listdir("/dev/fd"))
    message = ForkingPickler.dumps(tensors)
    assert len(os.listdir("/dev/fd")) < before + 10
    received = pickle.loads(message)
    assert all(map(torch.equal, received, tensors)) and received[0].device == tensors[0].device
    received[5].zero_()
    assert [int(tensor.sum()) for tensor in tensors[4:7]] == [16, 0, 36]
    assert tensors[6].resize_(1000)[5] == 6


def test_receiver_takes_no_descriptor_for_each_message(tmp_path):
    source = """
        import os, torch, torch.multiprocessing as mp
        ours, theirs = mp.Pipe()
        def send():
            for number in range(50):
                theirs.send(torch.tensor(number).cuda())
            theirs.recv()
        mp.get_context("fork").Process(target=send).start()
        before = len(os.listdir("/dev/fd"))
        received = [ours.recv() for _ in range(50)]
        ours.send("done")
        print(int(sum(received)), len(os.listdir("/dev/fd")) - before)
        """
    assert succeeded(forked("sim", write(tmp_path / "a.py", source))) == "1225 1"


def test_regions_stay_apart_where_there_are_no_memory_files(tmp_path):
    source = """
        import os, pickle, torch
        from multiprocessing.reduction import ForkingPickler
        vars(os).pop("memfd_create", None)  # conda's Python has none to begin with.
        sent = [torch.full((size,), float(size)).cuda() for size in (4, 2**23, 2**22)]
        received = pickle.loads(ForkingPickler.dumps(sent))
        print(all(map(torch.equal, sent, received)))
        """
    assert succeeded(forked("sim", write(tmp_path / "a.py", source))) == "True"


def test_forked_child_updates_shared_tensors_and_is_warned_of_others(tmp_path):
    source = """
        import torch, torch.multiprocessing as mp
        shared, private = torch.zeros(2).cuda().share_memory_(), torch.zeros(2).cuda()
        def update(*tensors):
            own = torch.full((2,), 5.0).cuda().share_memory_()
            for tensor in tensors:
                tensor.add_(own.sub_(4))
        def run(*tensors):
            child = mp.get_context("fork").Process(target=update, args=tensors)
            child.start()
            child.join()
        later = torch.zeros(2).cuda().share_memory_()
        run(shared)
        run(private)
        print(shared.tolist(), later.tolist(), private.tolist())
        """
    result = forked("sim", write(tmp_path / "a.py", source))
    assert succeeded(result) == "[1.0, 1.0] [0.0, 0.0] [0.0, 0.0]"
    assert result.stderr.count("its parent will not see the change") == 1


def test_a_handle_opens_the_same_memory_in_another_process(tmp_path):
    source = """
        import os, torch
        (reading, writing), opener = os.pipe(), torch.UntypedStorage._new_shared_cuda
        if os.fork() == 0:
            storage = opener(*eval(os.read(reading, 1000)))
            torch.empty(0, device="cuda").set_(storage).add_(1)
            os._exit(0)
        tensor = torch.arange(3.0).cuda()
        index, handle, *rest = tensor.untyped_storage()._share_cuda_()
        os.write(writing, repr((index, handle, *rest)).encode())
        os.wait()
        try:
            opener(index, handle[:16].ljust(len(handle)), *rest)
        except RuntimeError as error:
            print(tensor.tolist(), "invalid resource handle" in str(error))
        """
    assert succeeded(forked("sim", write(tmp_path / "a.py", source))) == "[1.0, 2.0, 3.0] True"
