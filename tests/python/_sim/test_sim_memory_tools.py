"""Snapshots, pools, settings and the profiler, on the virtual GPU."""

import ctypes
import gc
import gzip
import json
import pickle
import subprocess
import threading

import pytest
import torch
from torch.autograd import DeviceType
from torch.cuda import _memory_viz, memory
from torch.profiler import ProfilerActivity, profile, record_function

import uncuda

MIB = 2**20
CARD = 6


@pytest.fixture(autouse=True)
def _card():
    """A device that no other test file leaves tensors on."""
    with uncuda.activate("sim", gpus=8, gpu_memory="100MiB", quiet=True), torch.cuda.device(CARD):
        yield


def block(size):
    return torch.empty(size, dtype=torch.uint8, device="cuda")


def trace():
    return memory._snapshot()["device_traces"][CARD]


def segments():
    return [segment for segment in torch.cuda.memory_snapshot() if segment["device"] == CARD]


def test_snapshot_is_read_by_torchs_viewer(tmp_path):
    memory._record_memory_history(stacks="python")
    kept = block(3 * MIB + 1)
    torch.ones(1).cuda()
    torch.cuda.empty_cache()
    memory._dump_snapshot(tmp_path / "memory.pickle")
    snapshot = pickle.loads((tmp_path / "memory.pickle").read_bytes())

    (segment,) = (each for each in snapshot["segments"] if each["device"] == CARD)
    used, rest = segment["blocks"]
    assert (segment["total_size"], segment["allocated_size"]) == (20 * MIB, 3 * MIB + 512)
    assert (used["requested_size"], used["frames"][0]["name"]) == (kept.nbytes, "block")
    assert (rest["state"], rest["address"]) == ("inactive", used["address"] + used["size"])
    entries = snapshot["device_traces"][CARD]
    assert [entry["action"] for entry in entries] == [
        *("segment_alloc", "alloc") * 2,
        *("free_requested", "free_completed", "segment_free"),
    ]
    assert __file__ in [frame["filename"] for frame in entries[3]["frames"][:3]]
    assert "3.0MiB" in _memory_viz.trace(snapshot)
    assert "20.0MiB allocated, 17.0MiB" in _memory_viz.segsum(snapshot)


@pytest.mark.parametrize(
    ("context", "has_frames"),
    [(None, [0, 0, 0]), ("state", [1, 0, 0]), ("alloc", [1, 1, 0]), ("all", [1, 1, 1])],
)
def test_context_decides_what_has_frames(context, has_frames):
    memory._record_memory_history(context=context, stacks="python", max_entries=3)
    kept = block(1)
    block(1)
    allocation, _, release = trace()
    places = segments()[0]["blocks"][0], allocation, release
    assert [bool(place["frames"]) for place in places] == has_frames
    memory._record_memory_history(None)
    del kept
    assert trace() == []


def test_history_ends_with_the_activation_and_checks_its_arguments():
    with pytest.raises(ValueError, match="context must be one of"):
        memory._record_memory_history(context="some")
    memory._record_memory_history(True, trace_alloc_max_entries=9)
    block(1)
    assert trace()[-1]["action"] == "free_completed"
    uncuda.deactivate()
    uncuda.activate("sim", gpus=8, quiet=True)
    assert trace() == []


@pytest.mark.skipif(not hasattr(memory, "_set_memory_metadata"), reason="an older torch")
def test_entries_carry_the_programs_label():
    memory._record_memory_history(context=None, skip_actions=["free_requested", "segment_alloc"])
    memory._set_memory_metadata(label := 'step "1"\n\\ é')
    block(1)
    memory._set_memory_metadata("")
    assert [(entry["action"], entry["user_metadata"]) for entry in trace()] == [
        ("alloc", label),
        ("free_completed", label),
    ]


def test_observer_can_take_a_snapshot_when_memory_runs_out():
    seen = []
    torch._C._cuda_attach_out_of_memory_observer(lambda *sizes: seen.append((sizes, trace()[-1])))
    memory._record_memory_history(stacks="python")
    kept = block(60 * MIB)
    with pytest.raises(torch.OutOfMemoryError):
        kept.clone()
    ((sizes, entry),) = seen
    assert sizes == (CARD, 60 * MIB, 100 * MIB, 40 * MIB)
    assert (entry["action"], entry["size"], entry["device_free"]) == ("oom", 60 * MIB, 40 * MIB)


def test_pool_keeps_its_memory_apart_until_it_goes():
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        assert pool.use_count() == 2
        block(30 * MIB)
        other = threading.Thread(target=lambda: torch.ones(1, device=f"cuda:{CARD}"))
        other.start()
        other.join()
    outside = block(30 * MIB)
    torch.cuda.empty_cache()
    assert [(each["total_size"], each["active_size"]) for each in pool.snapshot()] == [
        (30 * MIB, 0)
    ]
    assert torch.cuda.memory_reserved() == 60 * MIB
    del pool
    assert torch.cuda.memory_reserved() == outside.nbytes


def test_pool_may_serve_others_when_the_card_is_full():
    pools = torch.cuda.MemPool(), torch.cuda.MemPool(use_on_oom=True)
    for pool in pools:
        with torch.cuda.use_mem_pool(pool):
            block(40 * MIB)
    borrowed = block(30 * MIB)
    assert pools[1].snapshot()[0]["allocated_size"] == borrowed.nbytes
    with pytest.raises(torch.OutOfMemoryError):
        block(30 * MIB)
    del borrowed


def test_pool_takes_its_segments_from_its_allocator(tmp_path):
    (tmp_path / "a.c").write_text("""
        #include <stdlib.h>
        char* held;
        void* take(size_t size, int at, void* stream) { return held ? 0 : (held = malloc(size)); }
        void give(void* start, size_t size, int at, void* stream) { free(start); held = 0; }
        """)
    subprocess.run(["cc", "-shared", "-fPIC", "a.c", "-o", "a.so"], cwd=tmp_path, check=True)
    held = ctypes.c_void_p.in_dll(ctypes.CDLL(tmp_path / "a.so"), "held")
    allocator = memory.CUDAPluggableAllocator(str(tmp_path / "a.so"), "take", "give")
    pool = torch.cuda.MemPool(allocator.allocator())
    with torch.cuda.use_mem_pool(pool):
        first = torch.ones(4, device="cuda")
        second = first + 1
        with pytest.raises(torch.OutOfMemoryError, match="The pool's allocator"):
            block(2 * MIB)
    assert (first.data_ptr(), second.data_ptr()) == (held.value, held.value + 512)
    assert ctypes.c_float.from_address(held.value + 512).value == 2
    del first, second, pool
    assert held.value is None and torch.cuda.memory_reserved() == 0


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_settings_change_at_run_time():
    memory._set_allocator_settings("expandable_segments:True,roundup_power2_divisions:2")
    assert block(9 * MIB).is_cuda and torch.cuda.max_memory_allocated() == 12 * MIB
    torch._C._accelerator_setAllocatorSettings("max_split_size_mb:64")
    kept = block(21 * MIB)
    assert (torch.cuda.memory_allocated(), torch.cuda.memory_reserved()) == (kept.nbytes, 40 * MIB)
    assert torch.cuda.memory_stats()["max_split_size"] == 64 * MIB
    with pytest.raises(RuntimeError, match="at least 20"):
        memory._set_allocator_settings("max_split_size_mb:2")


def test_raw_blocks_and_workspaces_are_released():
    address = torch.cuda.caching_allocator_alloc(1000)
    assert torch.cuda.memory_allocated() == 1024
    torch.cuda.caching_allocator_delete(address)
    torch.ones(2, 2, device="cuda").matrix_power(2)
    torch._C._cuda_clearCublasWorkspaces()
    assert torch.cuda.memory_allocated() == 0 and torch.cuda.max_memory_allocated() > MIB


def test_a_new_workspace_follows_the_variable(monkeypatch):
    x = torch.ones(2, 2, device="cuda")
    monkeypatch.setenv("CUBLAS_WORKSPACE_CONFIG", ":16:8")
    x.mm(x)
    assert torch.cuda.max_memory_allocated() == 2 * 512 + 8 * 16 * 1024


def test_pinned_memory_is_counted_in_powers_of_two():
    gc.collect()
    torch._C._host_emptyCache()
    torch.cuda.reset_accumulated_host_memory_stats()
    for size in (3000, 4096):
        torch.empty(size, dtype=torch.uint8, pin_memory=True)
    stats = torch.cuda.host_memory_stats()
    in_use = "active_bytes" if "active_bytes.freed" in stats else "allocated_bytes"
    assert (stats["num_host_alloc"], stats[f"{in_use}.freed"]) == (1, 8192)
    torch._C._host_emptyCache()
    assert torch.cuda.host_memory_stats()["num_host_free"] == 1


def test_profiler_shows_the_devices_time_and_memory(tmp_path):
    x = torch.ones(64, 64, device="cuda")
    activities = [ProfilerActivity.CPU, ProfilerActivity.CUDA]
    with profile(activities=activities, profile_memory=True) as run, record_function("step"):
        kept = x.sin(), torch.ones(8).cos()
    rows = {row.key: row for row in run.key_averages()}
    sin, cos, kernel = rows["aten::sin"], rows["aten::cos"], rows["sim::sin"]
    assert (sin.device_memory_usage, sin.cpu_memory_usage) == (kept[0].nbytes, 0)
    assert (cos.device_memory_usage, cos.cpu_memory_usage, cos.device_time_total) == (0, 32, 0)
    assert rows["step"].device_time_total == sin.self_device_time_total == kernel.device_time_total
    assert kernel.device_type == DeviceType.CUDA and kernel.device_time_total > 0
    assert "Self CUDA time total" in run.key_averages().table(sort_by="cuda_time_total")

    run.export_chrome_trace(str(tmp_path / "trace.json.gz"))
    events = json.loads(gzip.decompress((tmp_path / "trace.json.gz").read_bytes()))["traceEvents"]
    kernels = [(each["name"], each["pid"]) for each in events if each.get("cat") == "kernel"]
    assert kernels == [("sim::sin", CARD)]

    with profile(activities=[ProfilerActivity.CPU]) as run:
        x.sin()
    assert not any("::kernel" in row.key or "sim::" in row.key for row in run.key_averages())
