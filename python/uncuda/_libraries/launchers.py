"""The launchers of many processes, in a run without computing. Under `--ranks` each starts one."""

from __future__ import annotations

import functools
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
from typing import Any

import torch

from uncuda._base import log
from uncuda._base.host import host_memory
from uncuda._base.job import Job
from uncuda._base.journal import Journal
from uncuda._torch.redirect import routes

Function = Callable[..., Any]

_ELASTIC = "torch.distributed.launcher.api"
_DEEPSPEED = "deepspeed.launcher.runner"
#: Roughly what a process needs that has imported torch and a library of models.
_BYTES_PER_PROCESS = 1 << 29


def _check_room(processes: int, nodes: int = 1) -> None:
    advice = f"uncuda run --no-compute --ranks {processes * nodes} lets one stand for them all"
    if processes * _BYTES_PER_PROCESS > host_memory():
        log.say(f"error: this host has too little memory for {processes} processes; {advice}")
        raise SystemExit(2)
    if nodes > 1:
        log.warn_once(f"the launcher will wait for the processes of {nodes} nodes; {advice}")


def _say_if_overruled(job: Job, ranks: int) -> None:
    if ranks != job.ranks:
        log.say(f"the launcher was asked for {ranks} rank(s), but --ranks makes them {job.ranks}")


def _run_worker(command: Sequence[str], variables: dict[str, str]) -> None:
    """If the worker fails, the launcher ends with its status."""
    try:
        worker = subprocess.Popen(command, env={**os.environ, **variables})
    except OSError as error:
        log.say(f"error: cannot run {command[0]}: {error.strerror}")
        raise SystemExit(126) from None
    is_main = threading.current_thread() is threading.main_thread()
    previous = {
        number: signal.signal(number, lambda received, _: worker.send_signal(received))
        for number in ((signal.SIGINT, signal.SIGTERM, signal.SIGHUP) if is_main else ())
    }
    status = worker.wait()
    for number, handler in previous.items():
        signal.signal(number, handler)
    if status:
        raise SystemExit(status if status > 0 else 128 - status)


def _elastic(job: Job | None, original: Function) -> Function:
    """Behind torchrun, `accelerate launch` and others."""

    def launch_agent(config: Any, entrypoint: Any, args: Any, *rest: Any, **kwargs: Any) -> Any:
        if job is None:
            _check_room(config.nproc_per_node, config.min_nodes)
            return original(config, entrypoint, args, *rest, **kwargs)
        from torch.distributed.elastic.utils import macros

        _say_if_overruled(job, config.nproc_per_node * config.max_nodes)
        variables = job.variables(config.nproc_per_node)
        args = macros.substitute(list(args), variables["LOCAL_RANK"])
        if callable(entrypoint):
            os.environ.update(variables)
            return {job.rank: entrypoint(*args)}
        _run_worker([entrypoint, *args], variables)
        return {job.rank: None}

    return launch_agent


def _with_index(function: Function, index: int, _: int, *args: Any) -> Any:
    return function(index, *args)


def _spawning(job: Job | None, original: Function) -> Function:
    def start_processes(fn: Any, args: Any = (), nprocs: int = 1, *rest: Any, **kwargs: Any) -> Any:
        # A rank's own helpers are no ranks.
        if job is None or nprocs < 2 or torch.distributed.is_initialized():
            _check_room(nprocs)
            return original(fn, args, nprocs, *rest, **kwargs)
        os.environ.update(job.variables(nprocs))
        worker = functools.partial(_with_index, fn, job.rank % nprocs)
        try:
            return original(worker, args, 1, *rest, **kwargs)
        except torch.multiprocessing.ProcessExitedException as error:
            if error.exit_code == 2:  # It has said what was wrong with its input.
                raise SystemExit(2) from None
            raise

    return start_processes


def _start_one_for_deepspeed(job: Job, journal: Journal) -> None:
    runner = sys.modules[_DEEPSPEED]

    def main(args: Any = None) -> None:
        given = runner.parse_args(args)
        if given.num_gpus > 0:
            _say_if_overruled(job, given.num_gpus * max(given.num_nodes, 1))
        variables = job.variables(max(given.num_gpus, 0))
        variables["LOCAL_SIZE"] = variables["LOCAL_WORLD_SIZE"]
        variables["CROSS_RANK"] = variables["GROUP_RANK"]
        variables["CROSS_SIZE"] = variables["GROUP_WORLD_SIZE"]
        python = [] if given.no_python else [sys.executable, "-u", *["-m"] * given.module]
        rank = [] if given.no_local_rank else [f"--local_rank={variables['LOCAL_RANK']}"]
        _run_worker([*python, given.user_script, *rank, *given.user_args], variables)

    routes.replace(journal, runner, "main", "", main)
    # Accelerate would add this run's variables to that file, which later jobs read.
    journal.set(runner, "DEEPSPEED_ENVIRONMENT_NAME", os.devnull)


def _check_room_for_deepspeed(journal: Journal) -> None:
    def checking(original: Function) -> Function:
        def encode_world_info(slots_by_host: dict[str, list[int]]) -> Any:
            _check_room(max(map(len, slots_by_host.values())), len(slots_by_host))
            return original(slots_by_host)

        return encode_world_info

    routes.wrap(journal, sys.modules[_DEEPSPEED], "encode_world_info", None, checking)


def _check_room_for_lightning(module: str, journal: Journal) -> None:
    def checking(original: Function) -> Function:
        def _call_children_scripts(self: Any) -> None:
            _check_room(self.num_processes, self.num_nodes)
            original(self)

        return _call_children_scripts

    launcher = sys.modules[module]._SubprocessScriptLauncher
    routes.wrap(journal, launcher, "_call_children_scripts", None, checking)


def install(journal: Journal) -> None:
    job = Job.current()

    def wrap(module: str, name: str, make: Callable[[Job | None, Function], Function]) -> None:
        routes.wrap(journal, sys.modules[module], name, None, functools.partial(make, job))

    wrap("torch.multiprocessing.spawn", "start_processes", _spawning)
    journal.when_imported(_ELASTIC, lambda: wrap(_ELASTIC, "launch_agent", _elastic))
    if job is not None:
        # Lightning takes torchrun's variables as the sign that it need start nothing.
        journal.when_imported(_DEEPSPEED, lambda: _start_one_for_deepspeed(job, journal))
        return
    journal.when_imported(_DEEPSPEED, lambda: _check_room_for_deepspeed(journal))
    for package in ("lightning.pytorch", "lightning.fabric", "pytorch_lightning"):
        module = f"{package}.strategies.launchers.subprocess_script"
        journal.when_imported(module, functools.partial(_check_room_for_lightning, module, journal))
