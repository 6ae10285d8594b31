"""ChipWorker, the CPU runtime and the compiler helper, with real binaries."""

import ctypes
import json
import os
import signal
import struct
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import support
from uncuda import tasks
from uncuda.exceptions import BuildError
from uncuda.tasks import ArgDirection, ChipCallable, ChipWorker, CoreCallable

SOURCES = Path(__file__).parent / "task_sources"
EXAMPLES = support.ROOT / "examples/tasks"


def binary_of(kernel):
    return ctypes.string_at(kernel.buffer_ptr(), kernel.buffer_size())[128:]


def scene(name, config_name="", signature=()):
    kernel = tasks.compile_kernel(SOURCES / "scenes.cpp")
    return ChipCallable.build(signature, name, binary_of(kernel), [(0, kernel)], config_name)


def arguments(*values):
    args = tasks.ChipStorageTaskArgs()
    for value in values:
        if isinstance(value, int):
            args.add_scalar(value)
        else:
            args.add_tensor(tasks.make_tensor_arg(value))
    return args


@pytest.fixture
def worker(monkeypatch):
    monkeypatch.setenv("UNCUDA_TASKS_THREADS", "3")
    worker = ChipWorker()
    worker.init()
    worker.set_device(0)
    yield worker
    worker.finalize()


@pytest.fixture
def grid():
    return np.zeros((4, 2), np.int32)


def test_life_cycle(grid):
    worker = ChipWorker()
    with pytest.raises(RuntimeError, match="not initialized"):
        worker.set_device(0)
    with pytest.raises(RuntimeError, match="dlopen"):
        worker.init("/nonexistent/runtime.so", "", "")
    worker.init()
    with pytest.raises(RuntimeError, match="already initialized"):
        worker.init()
    with pytest.raises(RuntimeError, match="device not set"):
        worker.run(scene("increment"), arguments(grid, 1))
    worker.set_device(2)
    assert (worker.initialized, worker.device_set, worker.device_id) == (True, True, 2)
    with pytest.raises(RuntimeError, match="already set"):
        worker.set_device(0)
    worker.finalize()
    worker.finalize()
    assert (worker.initialized, worker.device_set, worker.device_id) == (False, False, -1)
    with pytest.raises(RuntimeError, match="finalized"):
        worker.init()


def test_a_vendors_library_takes_the_place_of_ours(tmp_path, grid):
    paths = [tmp_path / name for name in ("runtime.so", "aicpu", "aicore")]
    library = binary_of(tasks.compile_kernel(SOURCES / "vendor_runtime.cpp"))
    for path, content in zip(paths, [library, b"\0\5", b"\0\0\6"]):
        path.write_bytes(content)
    worker = ChipWorker()
    worker.init(*paths)
    with pytest.raises(RuntimeError, match="-42"):
        worker.set_device(8)
    worker.set_device(0)
    worker.reset_device()
    worker.set_device(7)
    opaque = ChipCallable.build([], "f", b"not for a CPU", [])
    worker.run(opaque, arguments(grid, 0), block_dim=12, enable_dump_tensor=True)
    assert grid.ravel().tolist() == [1, 12, 3, 7, 5, 6, 0, 1]
    with pytest.raises(RuntimeError, match="-13"):
        worker.run(opaque, arguments(grid, 13))
    with pytest.raises(RuntimeError, match="cannot capture"):
        worker.capture(opaque, arguments(grid, 0))


@pytest.mark.parametrize("seed", range(5))
def test_overlapping_views_match_serial_execution(worker, seed):
    random = np.random.default_rng(seed)
    sizes, corners = random.integers(1, 7, (500, 2, 2)), random.integers(0, 11, (500, 2, 2))
    plan = np.concatenate([sizes, corners], axis=2).reshape(500, 8).astype(np.int32)
    start = random.integers(0, 2**31, (16, 16), np.int32)
    expected, actual = start.copy(), start.copy()
    for height, width, top, left, *written in plan:
        total = expected[top : top + height, left : left + width].sum(dtype=np.int32)
        height, width, top, left = written
        part = expected[top : top + height, left : left + width]
        part[:] = 3 * part + total + 1
    args = arguments(actual, plan)
    worker.run(scene("rectangles"), args)
    assert (actual == expected).all()
    graph = worker.capture(scene("rectangles"), args)
    plan[:] = 0
    for _ in range(2):
        actual[:] = start
        worker.replay(graph)
        assert (actual == expected).all()
        worker.reset_device()
        worker.set_device(0)


def test_interleaved_tiles_run_at_the_same_time(worker, grid):
    worker.run(scene("columns"), arguments(grid))
    assert grid[0].tolist() == [1, 1]


def test_a_task_runs_before_the_orchestration_returns(worker, grid):
    eager = scene("eager")
    for waits in [0, 0, 0, 1]:
        grid[:] = 0
        worker.run(eager, arguments(grid, waits))
        assert grid[0, 0] == 1


def test_blocks_and_cores(worker, grid):
    worker.run(scene("blocks"), arguments(grid))
    assert grid.tolist() == [[7, 3], [7, 3], [7, 3], [4, 0]]
    worker.run(scene("together"), arguments(grid))
    assert grid[0].tolist() == [1, 1]


def test_outputs_reuse_their_memory(worker):
    results = np.zeros((2, 1000), np.int32)
    worker.run(scene("temporaries"), arguments(results))
    assert results.ravel().tolist() == list(range(2000))
    graph = worker.capture(scene("temporaries"), arguments(results))
    results[:] = 0
    worker.replay(graph)
    assert results.ravel().tolist() == list(range(2000))


def test_elements_wait_for_their_tasks(worker, grid, capfd):
    worker.run(scene("elements"), arguments(grid))
    assert (grid[0].tolist(), capfd.readouterr().err) == ([100, 5], "read 5\n")
    with pytest.raises(RuntimeError, match="cannot be captured"):
        worker.capture(scene("elements"), arguments(grid))


def test_runs_start_no_threads(worker, grid):
    increment, before = scene("increment"), set(os.listdir("/proc/self/task"))
    counts = [1, 1, 1, 3, 1, 1, 0, 40000] * 3
    for count in counts:
        worker.run(increment, arguments(grid, count))
    assert grid[0, 0] == sum(counts)
    assert set(os.listdir("/proc/self/task")) <= before


def test_runs_by_address(worker, grid):
    increment, args = scene("increment"), arguments(grid, 2)
    worker._impl.run_raw(increment.buffer_ptr(), args.__ptr__())
    descriptor = ctypes.string_at(args.__ptr__(), 40)
    blob = ctypes.create_string_buffer(struct.pack("ii40sQ", 1, 1, descriptor, 5))
    worker._impl.run_from_blob(increment.buffer_ptr(), ctypes.addressof(blob))
    assert grid[0, 0] == 7


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_run(worker, grid):
    columns = scene("columns")
    if (child := os.fork()) == 0:
        try:
            worker.run(columns, arguments(grid))
            worker.finalize()
        finally:
            os._exit(int(grid.sum()))
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 2


FAULTS = [
    "-9: kernel 0 failed in task 0: the pivot is zero",
    "-9: batch 3 is empty",
    "-5: .*func_id 5",
    "-5: .*outside its tensor",
    "-2: .*256 MiB",
    "-7: 25 blocks",
    "-5: .*after the scope",
    "-9: .*the pivot is zero",
]


@pytest.mark.parametrize("fault", range(len(FAULTS)))
def test_a_fault_cancels_what_follows_and_leaves_the_worker_usable(worker, grid, fault):
    with pytest.raises(RuntimeError, match=FAULTS[fault]):
        worker.run(scene("faults"), arguments(grid, fault))
    worker.run(scene("increment"), arguments(grid, 2))
    assert grid.sum() == 2


def test_read_only_tensors_are_read_and_never_written(worker, grid):
    frozen = grid.view()
    frozen.flags.writeable = False
    declared = scene("increment", signature=[ArgDirection.SCALAR, ArgDirection.OUT])
    for call in (worker.run, worker.capture):
        for callable, reason in [
            (declared, "signature"),
            (scene("increment"), "orchestration writes"),
            (scene("set_element"), "orchestration writes"),
        ]:
            with pytest.raises(RuntimeError, match=f"tensor 0 is read-only.*{reason}"):
                call(callable, arguments(frozen, 1))
    assert not grid.any()
    plan = np.frombuffer(struct.pack("8i", 1, 1, 0, 0, 1, 1, 0, 0), np.int32).reshape(1, 8)
    signature = [ArgDirection.INOUT, ArgDirection.IN]
    worker.run(scene("rectangles", signature=signature), arguments(grid, plan))
    worker.run(scene("increment"), arguments(grid, frozen, 1))
    assert grid[0, 0] == 2


def test_impossible_runs_are_refused(worker, grid):
    binary = binary_of(scene("increment").child(0))
    for callable, message in [
        (ChipCallable.build([], "f", b"junk", []), "orchestration does not load"),
        (ChipCallable.build([], "f", binary[:2000], []), "not a complete"),
        (
            ChipCallable.build([], "increment", binary, [(3, CoreCallable.build([], b""))]),
            "kernel 3",
        ),
        (scene("missing"), "does not export missing"),
        (scene("increment", "two_arguments"), "expects 2 arguments, but got 1"),
    ]:
        with pytest.raises(RuntimeError, match=message):
            worker.run(callable, arguments(grid))
    for name, value in [("block_dim", 25), ("block_dim", 3), ("aicpu_thread_num", 0)]:
        with pytest.raises(RuntimeError, match=name):
            worker.run(scene("increment"), arguments(grid, 1), **{name: value})
    with pytest.raises(AttributeError):
        worker.run(scene("increment"), arguments(grid, 1), blocks=2)


@pytest.mark.parametrize("keeps_submitting", [0, 1])
def test_ctrl_c_ends_a_run(worker, grid, keeps_submitting):
    def interrupt():
        while grid[0, 0] == 0:
            time.sleep(0.001)
        os.kill(os.getpid(), signal.SIGINT)

    stall = scene("stall")
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=interrupt, daemon=True).start()
    with pytest.raises(KeyboardInterrupt):
        worker.run(stall, arguments(grid, keeps_submitting))
    signal.signal(signal.SIGINT, previous)
    worker.run(scene("increment"), arguments(grid, 1))
    assert grid.sum() == 2


def test_trace_and_dump(worker, grid, tmp_path, monkeypatch):
    monkeypatch.setenv("UNCUDA_TASKS_OUTPUT_DIR", str(tmp_path / "new/folder"))
    worker.run(scene("blocks"), arguments(grid), enable_profiling=True, enable_dump_tensor=True)
    folder = worker.last_output_dir
    events = json.loads((folder / "trace.json").read_text())["traceEvents"]
    assert sorted(each["cat"] for each in events if each["ph"] == "X") == ["AIC"] * 4 + ["AIV"] * 6
    dumps = [json.loads(line) for line in (folder / "tensors.jsonl").read_text().splitlines()]
    assert [each["stage"] for each in dumps] == ["before", "before", "after"] * 2
    assert (folder / dumps[-1]["file"]).read_bytes() == grid.tobytes()
    worker.run(scene("blocks"), arguments(grid))
    assert worker.last_output_dir is None


def test_the_cache_notices_a_changed_header(tmp_path, monkeypatch):
    monkeypatch.setenv("UNCUDA_CACHE_DIR", str(tmp_path / "cache"))
    header = support.write(tmp_path / "my headers/text.h", 'const char* text = "first text";')

    def build():
        kernel = tasks.compile_kernel('#include "text.h"', flags=[f"-I{header.parent}"])
        (entry,) = (tmp_path / "cache").glob("*.so")
        return binary_of(kernel), entry.stat().st_ino

    assert build() == build()
    header.write_text('const char* text = "other text";')
    assert b"other text" in build()[0]


def test_compiler_errors_show_the_line():
    with pytest.raises(BuildError, match=r"(?s)source\.cpp:2:.*int y = missing;"):
        tasks.compile_kernel("int x;\nint y = missing;\n")


@pytest.mark.parametrize("name", ["matmul", "cholesky"])
def test_python_examples(name):
    result = support.execute(sys.executable, EXAMPLES / f"{name}.py")
    assert "matches torch" in support.succeeded(result)


def test_the_cpp_example(tmp_path):
    built = support.build_example(EXAMPLES, tmp_path)
    assert "equal to the serial run" in support.succeeded(support.execute(built / "heat"))
