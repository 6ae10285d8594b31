"""Time a run of one empty Python task on the host layer, from submit to drained.

The yardstick is the standard library's executor of the same kind, with one worker.
"""

from __future__ import annotations

import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

from uncuda.tasks import (
    DistOrchestrator,
    DistWorker,
    TaskArgs,
    TensorArgType,
    WorkerPool,
    make_tensor_arg,
    shared_array,
)

RUNS = 5000


def nothing(args: object) -> None:
    pass


def report(name: str, run: Callable[[], object]) -> None:
    times = []
    for _ in range(RUNS):
        start = time.perf_counter_ns()
        run()
        times.append((time.perf_counter_ns() - start) / 1000)
    ninetieth = statistics.quantiles(times, n=10)[-1]
    print(f"{name:22}{statistics.median(times):10.1f}{ninetieth:10.1f}")


def main() -> None:
    args = TaskArgs()
    args.add_tensor(make_tensor_arg(shared_array(16)), TensorArgType.INOUT)

    def one_task(orch: DistOrchestrator, args: TaskArgs, config: object) -> None:
        orch.submit_sub(0, args)

    print(f"{'microseconds':22}{'median':>10}{'90%':>10}")
    worker = DistWorker(3)
    worker.register(nothing)
    worker.add_sub_worker()
    worker.init()
    report("thread mode", lambda: worker.run(one_task, args))
    worker.close()
    with WorkerPool([nothing], sub_workers=1) as pool:
        report("process mode", lambda: pool.run(one_task, args))
    for kind in (ThreadPoolExecutor, ProcessPoolExecutor):
        with kind(1) as executor:
            report(kind.__name__, lambda: executor.submit(nothing, None).result())


if __name__ == "__main__":
    main()
