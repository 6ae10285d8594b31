"""The host layer: order, heaps, refusals and faults, on threads and on processes."""

import contextlib
import ctypes
import functools
import mmap
import os
import random
import signal
import struct
import subprocess
import sys
import textwrap
import threading
import time
import weakref
from pathlib import Path

import numpy as np
import pytest

from support import ROOT, python, succeeded
from uncuda.tasks import (
    ArgDirection,
    ChipCallable,
    ChipCallConfig,
    ChipWorker,
    ContinuousTensor,
    DataType,
    DistWorker,
    TaskArgs,
    TensorArgType,
    WorkerPool,
    as_array,
    compile_kernel,
    compile_orchestration,
    make_tensor_arg,
    shared_array,
)

INPUT, OUTPUT, INOUT, OUTPUT_EXISTING, NO_DEP = TensorArgType
MODES = ["thread", "process", "polling"]
PROCESS_MODES = MODES[1:]


def task(*tensors, scalars=()):
    args = TaskArgs()
    for tensor, tag in tensors:
        is_array = isinstance(tensor, np.ndarray)
        args.add_tensor(make_tensor_arg(tensor) if is_array else tensor, tag)
    for scalar in scalars:
        args.add_scalar(scalar)
    return args


def submit(worker, *tasks):
    worker.run(lambda orch, *_: [orch.submit_sub(*one) for one in tasks])


def address_of(memory):
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


def poll(mailbox, functions):
    """A child that knows only the published layout, and wakes nobody."""
    fields = memoryview(mailbox).cast("i")
    while fields[0] != 3:
        if fields[0] != 1:
            time.sleep(0.0001)
            continue
        tensors, scalars = struct.unpack_from("ii", mailbox, 64)
        args = TaskArgs()
        for index in range(tensors):
            data, *shape, ndims, dtype = struct.unpack_from("Q6IB", mailbox, 72 + 40 * index)
            args.add_tensor(ContinuousTensor.make(data, tuple(shape[:ndims]), DataType(dtype)))
        for scalar in struct.unpack_from(f"{scalars}Q", mailbox, 72 + 40 * tensors):
            args.add_scalar(scalar)
        try:
            functions[fields[2]](args)
        except Exception:
            fields[1] = 2
        fields[0] = 2


@contextlib.contextmanager
def workers(mode, *functions, heap=1 << 20, add="add_sub_process"):
    """A running DistWorker with two workers."""
    if mode == "process":
        with WorkerPool(functions, sub_workers=2, heap_ring_size=heap) as pool:
            yield pool.worker
        return
    worker = DistWorker(3, heap)
    mailboxes, pids = [mmap.mmap(-1, 4096) for _ in range(2)], []
    for function in functions:
        worker.register(function)
    for mailbox in mailboxes:
        if mode == "thread":
            worker.add_sub_worker()
            continue
        if (pid := os.fork()) == 0:
            try:
                poll(mailbox, functions)
            finally:
                os._exit(0)
        pids.append(pid)
        getattr(worker, add)(address_of(mailbox))
    try:
        worker.init()
        yield worker
    finally:
        worker.close()
        for pid in pids:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)


def nothing(args):
    pass


def increment(args):
    as_array(args.tensor(0))[...] += 1


def mix(args):
    source, target = args.tensor(0), args.tensor(1)
    seen = ctypes.string_at(source.data, source.nbytes())
    if args.scalar(1):
        seen += ctypes.string_at(target.data, target.nbytes())
    value = int.from_bytes(seen, "little") + args.scalar(0)
    ctypes.memmove(target.data, pow(value, 3, 2**255 - 19).to_bytes(32, "little"), target.nbytes())


def random_graph(orch, seed, start):
    """Submit a graph over 64 bytes at `start`, or without `orch` run it in order."""
    choose = random.Random(seed)
    scratch = ctypes.create_string_buffer(8)

    def span(low=0, high=64):
        at = choose.randrange(low, high)
        size = choose.randint(1, min(high - at, 24))
        return ContinuousTensor.make(start + at, (size,), DataType.UINT8)

    def step(*pairs):
        tag = choose.choice([INOUT, OUTPUT, OUTPUT_EXISTING]) if pairs[0][1].data else OUTPUT
        scalars = [choose.getrandbits(64), tag is INOUT]
        members = [task((a, INPUT), (b, tag), scalars=scalars) for a, b in pairs]
        if orch:
            orch.submit_sub_group(0, members)
            return members[0].tensor(1)
        if not pairs[0][1].data:
            members[0].tensor(1).data = ctypes.addressof(scratch)
        for args in members:
            mix(args)
        return members[0].tensor(1)

    for kind in choose.choices(range(4), k=6):
        if kind == 0:
            step((span(0, 32), span(0, 32)), (span(32, 64), span(32, 64)))
        elif kind == 1:
            step((step((span(), ContinuousTensor.make(0, (8,), DataType.UINT8))), span()))
        else:
            step((span(), span()))


@pytest.mark.parametrize(("mode", "graphs"), [("thread", 500), ("process", 500), ("polling", 100)])
def test_random_graphs_match_serial_execution(mode, graphs):
    actual, expected = shared_array(64, "uint8"), np.zeros(64, "uint8")
    with workers(mode, mix) as worker:
        for seed in range(graphs):
            random_graph(None, seed, expected.ctypes.data)
            worker.run(lambda orch, seed, _: random_graph(orch, seed, actual.ctypes.data), seed)
            assert actual.tobytes() == expected.tobytes(), seed


@pytest.mark.parametrize("mode", MODES)
def test_replays_match_serial_execution(mode):
    actual, expected = shared_array(64, "uint8"), np.zeros(64, "uint8")
    with workers(mode, mix) as worker:
        for seed in range(30):
            graph = worker.capture(lambda o, s, _: random_graph(o, s, actual.ctypes.data), seed)
            for _ in range(3):
                random_graph(None, seed, expected.ctypes.data)
                worker.replay(graph)
                assert actual.tobytes() == expected.tobytes(), seed
    with workers("thread") as other, pytest.raises(RuntimeError, match="another DistWorker"):
        other.replay(graph)


def test_the_first_example_of_the_manual():
    page = (ROOT / "docs/reference/tasks-host.md").read_text()
    example = page.split("```")[1].removeprefix("python\n")
    assert len([line for line in example.splitlines() if line]) <= 10
    assert succeeded(python(example)) == "[3. 3. 3. 3.]"


@pytest.mark.parametrize("mode", MODES)
def test_a_failure_cancels_dependents_and_is_raised(mode):
    def fail(args):
        raise ValueError("é" * 5000 + " no good")

    after, apart = shared_array(1), shared_array(1)
    message = "error 2" if mode == "polling" else "ValueError: é.* no good"
    with workers(mode, fail, increment) as worker:
        dependent = (1, task((after, INOUT)))
        with pytest.raises(RuntimeError, match=f"(?s)task 0 failed: .*{message}"):
            submit(worker, (0, task((after, OUTPUT))), dependent, (1, task((apart, INOUT))))
        assert (after, apart) == (0, 1)
        submit(worker, dependent)
        assert after == 1


def test_a_run_drains_when_its_function_raises():
    def orchestrate(orch, args, config):
        orch.scope_begin()
        orch.submit_sub(0, args)
        raise KeyError("mine")

    count = np.zeros(1, "int32")
    with workers("thread", increment) as worker:
        for expected in (1, 2):
            with pytest.raises(KeyError, match="mine"):
                worker.run(orchestrate, task((count, INOUT)))
            assert count == expected


def test_life_cycle_scopes_and_slots():
    worker = DistWorker(level=3, heap_ring_size=4096)
    worker.register(nothing)
    worker.add_sub_worker()
    orch = worker.get_orchestrator()
    with pytest.raises(RuntimeError, match="init"):
        orch.submit_sub(0, TaskArgs())
    with pytest.raises(ValueError, match="mailbox"):
        worker.add_sub_process(0)
    worker.init()
    for late in (worker.init, worker.add_sub_worker, orch.scope_end):
        with pytest.raises(RuntimeError):
            late()
    starts = []
    for _ in range(64):
        orch.scope_begin()
        starts += [orch.alloc([1], DataType.INT8).data] if len(starts) < 5 else []
    assert [start - starts[0] for start in starts] == [0, 4096, 8192, 12288, 13312]
    assert orch.alloc([0, 3], DataType.INT8).data == 0
    assert orch.submit_sub(0, TaskArgs()).task_slot == 6
    for impossible in (orch.scope_begin, orch._drain):
        with pytest.raises(RuntimeError, match="scope"):
            impossible()
    for _ in range(64):
        orch.scope_end()
    orch._drain()
    assert orch.submit_sub(0, TaskArgs()).task_slot == 0
    worker.close()
    worker.close()


def test_impossible_submits_are_refused_at_once():
    with workers("process", nothing, heap=2048) as worker:
        orch = worker.get_orchestrator()
        orch.scope_begin()
        orch.scope_begin()
        stale = orch.alloc([1], DataType.INT8)
        orch.scope_end()
        orch.alloc([1], DataType.INT8)
        huge = ContinuousTensor.make(0, (2**32 - 1,) * 5, DataType.INT64)
        for message, refused in {
            "no NEXT_LEVEL": lambda: orch.submit_next_level(1, TaskArgs(), ChipCallConfig()),
            "group of 3": lambda: orch.submit_sub_group(0, [TaskArgs()] * 3),
            "id 7": lambda: orch.submit_sub(7, TaskArgs()),
            "mailbox": lambda: orch.submit_sub(0, task(scalars=range(504))),
            "exceeds the heap": lambda: orch.alloc([2049], DataType.INT8),
            "open scopes": lambda: orch.alloc([1025], DataType.INT8),
            "larger than any": lambda: orch.submit_sub(0, task((huge, OUTPUT))),
            "scope has closed": lambda: orch.submit_sub(0, task((stale, INPUT))),
        }.items():
            with pytest.raises(RuntimeError, match=message):
                refused()
        with pytest.raises(ValueError, match="empty"):
            orch.submit_sub_group(0, [])
        assert orch.submit_sub(0, task(scalars=range(503))).task_slot == 2
        orch.scope_end()
        orch._drain()


@pytest.mark.parametrize("tag", TensorArgType)
def test_any_use_keeps_a_buffer_and_pins_no_other(tag):
    gate = threading.Event()

    def orchestrate(orch, args, config):
        def scoped_task(function):
            orch.scope_begin()
            buffer = orch.alloc([1024], DataType.UINT8)
            orch.submit_sub(function, task((buffer, tag)))
            orch.scope_end()
            return buffer.data

        try:
            held = scoped_task(0)
            assert {scoped_task(1) for _ in range(50)} == {held + 1024}
        finally:
            gate.set()

    with workers("thread", lambda args: gate.wait(), nothing, heap=2048) as worker:
        worker.run(orchestrate)


def test_each_submit_of_an_automatic_output_gets_new_storage():
    args = task((ContinuousTensor.make(0, (4,), DataType.INT32), OUTPUT))
    seen = []

    def orchestrate(orch, args, config):
        for _ in range(2):
            orch.submit_sub(0, args)
            seen.append(args.tensor(0).data)

    with workers("thread", nothing) as worker:
        worker.run(orchestrate, args)
        worker.run(orchestrate, args)
    assert seen == [seen[0], seen[0] + 1024] * 2


def is_mapped(address):
    """Whether it lies in shared memory, which nothing else would map in a heap's place."""
    maps = [line.split() for line in Path("/proc/self/maps").read_text().splitlines()]
    spans = [[int(end, 16) for end in span.split("-")] for span, mode, *_ in maps if "s" in mode]
    return any(start <= address < end for start, end in spans)


def allocated(orch):
    return orch.alloc([4], DataType.INT32)


def automatic_output(orch, function=1):
    args = task((ContinuousTensor.make(0, (4,), DataType.INT32), OUTPUT))
    output = args.tensor(0)
    orch.submit_sub(function, args)
    return output


def pointed_at_a_buffer(orch):
    tensor = ContinuousTensor.make(0, (4,), DataType.INT32)
    tensor.data = allocated(orch).data
    return tensor


@pytest.mark.parametrize(
    "reach",
    [
        allocated,
        automatic_output,
        pointed_at_a_buffer,
        lambda orch: ContinuousTensor.make(allocated(orch).data + 4, (3,), DataType.INT32),
        lambda orch: task((allocated(orch), INPUT)).tensor(0),
        lambda orch: automatic_output(orch, function=0) and None,
    ],
)
def test_a_heap_lasts_as_long_as_any_descriptor_or_view(reach):
    kept = []
    with workers("thread", lambda args: kept.append(args.tensor(0)), nothing) as worker:
        worker.run(lambda orch, *_: (found := reach(orch)) and kept.append(found))
    del worker
    address = kept[0].data
    assert is_mapped(address)
    view = as_array(kept.pop())[1:]
    assert is_mapped(address)
    view[:] = 7
    del view
    assert not is_mapped(address)


def test_unmapped_memory_cannot_be_viewed():
    for address in (0, 64):
        with pytest.raises(ValueError, match=r"no data|freed"):
            as_array(ContinuousTensor.make(address, (4,), DataType.INT8))
    assert as_array(ContinuousTensor.make(0, (0, 3), DataType.INT8)).shape == (0, 3)


def test_a_view_that_a_task_keeps_keeps_its_array():
    views, array = [], np.arange(4)
    alive = weakref.ref(array)
    with workers("thread", lambda args: views.append(as_array(args.tensor(0)))) as worker:
        submit(worker, (0, task((array, INPUT))))
    del array
    assert alive() is not None and views.pop().tolist() == [0, 1, 2, 3]
    assert alive() is None


def test_a_groups_sequence_need_not_keep_its_members():
    class Members:
        def __len__(self):
            return 2

        def __getitem__(self, index):
            return task((counts[range(2)[index]], INOUT))

    counts = np.zeros((2, 1), "int32")
    with workers("thread", increment) as worker:
        worker.run(lambda orch, *_: orch.submit_sub_group(0, Members()))
        with pytest.raises(TypeError, match="not None"):
            worker.run(lambda orch, *_: orch.submit_sub_group(0, [None]))
    assert counts.tolist() == [[1], [1]]


def test_a_worker_outlives_its_pool():
    count, pool = shared_array(1), WorkerPool([increment], sub_workers=1).__enter__()
    worker, (pid,) = pool.worker, pool.pids
    del pool
    try:
        submit(worker, (0, task((count, INOUT))))
    finally:
        worker.close()
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)
    assert count == 1


@pytest.mark.parametrize("tag", [OUTPUT, INOUT, OUTPUT_EXISTING])
def test_read_only_memory_cannot_be_tagged_as_written(tag):
    memories = (
        bytes(4),
        memoryview(bytearray(4)).toreadonly(),
        mmap.mmap(-1, 4, prot=mmap.PROT_READ),
    )
    with workers("thread", nothing) as worker:
        for memory in memories:
            array = np.frombuffer(memory, "uint8")
            retagged, moved = task((array, INPUT)), task((array, tag))
            retagged.set_tag(0, tag)
            moved.tensor(0).shapes = (1,)
            moved.tensor(0).data += 3
            copied, viewed = retagged.tensor(0), as_array(retagged.tensor(0))
            for args in (retagged, moved, *(task((it, tag)) for it in (array, copied, viewed))):
                for call in (worker.run, worker.capture):
                    with pytest.raises(RuntimeError, match=r"^tensor 0 is read-only"):
                        call(lambda orch, args, _: orch.submit_sub_group(0, [task(), args]), args)
        writable = np.zeros(1, "uint8")
        moved.tensor(0).data = writable.ctypes.data
        submit(worker, (0, moved))


@pytest.mark.parametrize("mode", ["thread", "process"])
def test_a_read_only_input_can_be_read_and_stays_read_only(mode):
    def copy(args):
        source = as_array(args.tensor(0))
        with pytest.raises(ValueError, match="WRITEABLE"):
            source.flags.writeable = True
        as_array(args.tensor(1))[:] += source

    source, target = shared_array(1), shared_array(1)
    source[0], source.flags.writeable = 3, False
    with workers(mode, copy, increment) as worker:
        submit(worker, *[(0, task((source, tag), (target, INOUT))) for tag in (INPUT, NO_DEP)])
        with pytest.raises(RuntimeError, match="read-only"):
            submit(worker, (1, task((source, INPUT))))
    assert (source, target) == (3, 6)


async def coroutine(*args):
    pass


async def async_generator(*args):
    yield


def generator(*args):
    yield


@pytest.mark.filterwarnings(
    "error::RuntimeWarning", "error::pytest.PytestUnraisableExceptionWarning"
)
@pytest.mark.parametrize("mode", ["thread", "process"])
@pytest.mark.parametrize(
    ("lazy", "way_out"),
    [(coroutine, "asyncio.run"), (async_generator, "asyncio.run"), (generator, "for loop")],
)
def test_a_function_whose_body_would_not_run_is_refused(mode, lazy, way_out):
    for function in (lazy, functools.partial(lazy, 1)):
        with pytest.raises(TypeError, match=way_out), workers(mode, function):
            pass
    wrapped = (lambda *args: lazy(), type("Callable", (), {"__call__": lazy})())
    with workers(mode, *wrapped) as worker:
        for index in range(2):
            with pytest.raises(RuntimeError, match=way_out):
                submit(worker, (index, TaskArgs()))
        for function in (lazy, *wrapped):
            for call in (worker.run, worker.capture):
                with pytest.raises(TypeError, match=way_out):
                    call(function)


def test_the_members_of_a_group_run_together():
    barrier, met = threading.Barrier(2, timeout=60), []

    def orchestrate(orch, args, config):
        for _ in range(20):
            orch.submit_sub(1, TaskArgs())
            orch.submit_sub_group(0, [TaskArgs(), TaskArgs()])

    with workers("thread", lambda args: met.append(barrier.wait()), nothing) as worker:
        worker.run(orchestrate)
    assert sorted(met) == [0] * 20 + [1] * 20


@pytest.mark.parametrize("mode", PROCESS_MODES)
def test_memory_that_a_child_cannot_see_is_refused(mode):
    private, replaced = np.zeros(4), shared_array(4096, "uint8")
    with workers(mode, nothing) as worker:
        submit(worker, (0, task((replaced, INPUT))))
        graph = worker.capture(lambda orch, *_: orch.submit_sub(0, task((replaced, INPUT))))
        fixed = 0x10 | mmap.MAP_SHARED | mmap.MAP_ANONYMOUS
        where, size = ctypes.c_void_p(replaced.ctypes.data), ctypes.c_size_t(4096)
        ctypes.CDLL(None).mmap(where, size, 3, fixed, -1, ctypes.c_long(0))
        for array in (private.view("int64"), shared_array(4), replaced):
            with pytest.raises(RuntimeError, match="cannot see tensor 0"):
                submit(worker, (0, task((array, NO_DEP))))
        with pytest.raises(RuntimeError, match="cannot see tensor 0"):
            worker.replay(graph)


def test_memory_is_checked_where_the_kernel_cannot_query_a_mapping(tmp_path):
    old_kernel = compile_kernel('extern "C" int ioctl() { return -1; }')
    library = tmp_path / "old_kernel.so"
    library.write_bytes(ctypes.string_at(old_kernel.buffer_ptr() + 128, old_kernel.binary_size))
    source = """
        from tasks.test_tasks_host import *
        test_memory_that_a_child_cannot_see_is_refused("process")
    """
    succeeded(python(source, cwd=Path(__file__).parents[1], LD_PRELOAD=library))


def test_a_callable_built_after_the_fork_is_refused():
    early, ran = ChipCallable.build([], "f", b"early", []), []
    with workers("polling", add="add_next_level_process") as worker:
        late = ChipCallable.build([], "f", b"late", [])

        def orchestrate(orch, callable, config):
            ran.append(orch.submit_next_level(callable.buffer_ptr(), TaskArgs(), config))

        with pytest.raises(RuntimeError, match="after the fork"):
            worker.run(orchestrate, late)
        with pytest.raises(RuntimeError, match="child reported error 2"):
            worker.run(orchestrate, early)
    assert len(ran) == 1


@pytest.mark.parametrize("mode", ["thread", "nested", "process"])
def test_chip_runs(mode):
    source = """
        #include <uncuda/tasks/abi.h>
        extern "C" void aicpu_orchestration_entry(const uncuda::tasks::ChipStorageTaskArgs& args) {
          ++*reinterpret_cast<int*>(args.tensors[0].data);
        }"""
    good = compile_orchestration(source, signature=[ArgDirection.INOUT])
    bad = ChipCallable.build([], "f", b"no binary", [])
    count = shared_array(1, "int32")

    def orchestrate(orch, callable, config):
        for _ in range(5):
            orch.submit_next_level(callable.buffer_ptr(), task((count, INOUT)), config)

    with contextlib.ExitStack() as stack:
        if mode == "process":
            worker = stack.enter_context(WorkerPool(device_ids=[0, 1]))
        else:
            worker = ChipWorker()
            worker.init()
            worker.set_device(0)
            for level in range(3, 5 if mode == "nested" else 4):
                lower, worker = worker, DistWorker(level)
                worker.add_next_level_worker(lower)
                worker.init()
                stack.callback(worker.close)
        with pytest.raises(RuntimeError, match=r"^(?!task).*does not load"):
            worker.run(orchestrate, bad)
        worker.run(orchestrate, good)
        frozen = count.view()
        frozen.flags.writeable = False
        with pytest.raises(RuntimeError, match=r"^tensor 0 is read-only.*signature"):
            worker.run(
                lambda orch, *rest: orch.submit_next_level(good.buffer_ptr(), *rest),
                task((frozen, INPUT)),
            )
    assert count == 5


def test_a_nested_worker_runs_an_orchestration_function():
    def twice(orch, args, config):
        for _ in range(config.block_dim):
            orch.submit_sub(0, task((args.tensor(0), INOUT)))

    count, outer = shared_array(1), DistWorker(4)
    with workers("process", increment, twice) as inner:
        outer.add_next_level_worker(inner)
        outer.init()
        outer.run(lambda orch, *rest: orch.submit_next_level(1, *rest), task((count, INOUT)))
        outer.close()
    assert count == 24


@pytest.mark.parametrize("mode", PROCESS_MODES)
@pytest.mark.parametrize(
    ("die", "message"),
    [(lambda _: os.kill(os.getpid(), 9), "of signal 9"), (lambda _: os._exit(0), "status 0")],
)
def test_a_dead_child_is_an_error_while_another_is_busy(mode, die, message):
    with workers(mode, lambda args: time.sleep(600), die) as worker:
        for _ in range(2):
            with pytest.raises(RuntimeError, match=f"died .*{message}"):
                submit(worker, (0, TaskArgs()), (1, TaskArgs()), (0, TaskArgs()))


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except OSError:
        return False


@pytest.mark.parametrize(
    ("mode", "tasks", "fault"),
    [
        ("process", 2, signal.SIGKILL),
        ("polling", 2, signal.SIGKILL),
        ("process", 2, signal.SIGINT),
        ("process", 20000, signal.SIGINT),
        ("polling", 20000, signal.SIGINT),
    ],
)
def test_a_signal_in_mid_run_leaves_no_children(mode, tasks, fault):
    source = f"""
        from tasks.test_tasks_host import *
        signal.signal(signal.SIGINT, signal.default_int_handler)
        def hang(args):
            time.sleep(0.2)
            os.write(1, b"%d\\n" % os.getpid())
            time.sleep(600)
        with workers({mode!r}, hang) as worker:
            submit(worker, *[(0, TaskArgs())] * {tasks})
    """
    with subprocess.Popen(
        [sys.executable, "-c", textwrap.dedent(source)],
        cwd=Path(__file__).parents[1],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as parent:
        children = [int(parent.stdout.readline()) for _ in range(2)]
        parent.send_signal(fault)
        errors = parent.communicate(timeout=60)[1]
    assert parent.returncode == -fault
    assert ("KeyboardInterrupt" in errors) == (fault == signal.SIGINT)
    # The pipes close a moment before a process has ended.
    for _ in range(1000):
        time.sleep(0.01 if any(map(is_alive, children)) else 0)
    assert not any(map(is_alive, children))


def test_children_outlive_the_thread_that_forked_them():
    pool, count = WorkerPool([increment]), shared_array(1)
    thread = threading.Thread(target=pool.__enter__)
    thread.start()
    thread.join()
    with contextlib.closing(pool):
        submit(pool, *[(0, task((count, INOUT)))] * 100)
    assert count == 100


def test_idle_workers_are_never_scheduled():
    def activity(threads):
        files = [Path(f"/proc/{thread}/task/{thread}/status") for thread in threads]
        lines = [line for file in files for line in file.read_text().splitlines()]
        return [line for line in lines if line.startswith("State") or "ctxt_switches" in line]

    before = set(os.listdir("/proc/self/task"))
    with WorkerPool([nothing]) as pool, workers("thread", nothing) as worker:
        submit(pool, (0, TaskArgs()))
        submit(worker, (0, TaskArgs()))
        threads = [*pool.pids, *set(os.listdir("/proc/self/task")) - before]
        for _ in range(50):
            first = activity(threads)
            time.sleep(0.2)
            if is_quiet := activity(threads) == first and "running" not in str(first):
                break
        assert is_quiet


def test_many_tasks_run_in_bounded_memory():
    source = """
        from uncuda.tasks import *
        def peak():
            return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
        def orchestrate(orch, count, config):
            args = TaskArgs()
            args.add_tensor(ContinuousTensor.make(0, (8,), DataType.INT8), TensorArgType.OUTPUT)
            for _ in range(count):
                orch.scope_begin()
                orch.submit_sub(0, args)
                orch.scope_end()
        with WorkerPool([id], sub_workers=1) as pool:
            before = peak()
            pool.run(orchestrate, 1_000_000)
            print(peak() - before)
    """
    assert int(succeeded(python(source))) < 32 * 1024
