"""Compares what `torch.cuda` takes under uncuda with what torch's own takes."""

import functools
import inspect
import operator
import sys

import pytest
import torch

import uncuda
from uncuda._backends.session import active_target
from uncuda._tables.cuda_names import TABLE, Kind
from uncuda._tables.cuda_parameters import PARAMETERS
from uncuda._torch.redirect.routes import route_of
from uncuda.exceptions import UnsupportedError

PRIVATE = ("memory._snapshot", "memory._dump_snapshot", "memory._record_memory_history_impl")
ROUTED = [name for name, entry in TABLE.items() if entry.kind is Kind.ROUTED and not entry.kept]


class Marked:
    """An argument that a spy recognizes."""


class Arrived(Exception):
    """With what a vendor's function was given, by its own names."""


def in_cuda(name):
    try:
        return operator.attrgetter(name)(torch.cuda)
    except AttributeError:
        return None


def parameters(function):
    named = inspect.signature(function).parameters.values()
    return [each for each in named if each.kind is each.POSITIONAL_OR_KEYWORD]


def names(function):
    return [each.name for each in parameters(function)]


def spy_on(target, name):
    """Keeps the function's signature, and stops a call that has a marked argument."""
    function = target.twin(name)
    module, _, attribute = name.rpartition(".")
    owner = target.twin(module) if module else getattr(torch, target.device_type)

    @functools.wraps(function)
    def spy(*args, **kwargs):
        if any(isinstance(value, Marked) for value in (*args, *kwargs.values())):
            raise Arrived(inspect.signature(function).bind(*args, **kwargs).arguments)
        return function(*args, **kwargs)

    setattr(owner, attribute, spy)


def check_arguments_arrive(name, cuda):
    required = {each.name: Marked() for each in cuda if each.default is each.empty}
    for parameter in cuda:
        given = {**required, parameter.name: Marked()}
        anchor = {} if required or parameter is cuda[0] else {cuda[0].name: Marked()}
        entry = PARAMETERS.get(parameter.name) or PARAMETERS.get(f"{name}.{parameter.name}")
        try:
            in_cuda(name)(**anchor, **given)
            arrived = {}
        except Arrived as stop:
            arrived = stop.args[0]
        except UnsupportedError as refusal:
            lacking = next(each for each in (*anchor, *given) if f" {each}=" in str(refusal))
            assert PARAMETERS[lacking].note in str(refusal) and name in str(refusal)
            continue
        if parameter.name in required:
            at = list(required).index(parameter.name)
            assert list(arrived.values())[at] is given[parameter.name], (name, parameter)
        elif arrived.get(parameter.name) is not given[parameter.name]:
            assert entry and entry.kind is Kind.NO_OP, (name, parameter)


def check_class(name, cuda):
    ours = in_cuda(name)
    assert names(ours)[: len(cuda["made"])] == cuda["made"], name
    for member, expected in cuda["members"].items():
        try:
            found = getattr(ours, member)
        except UnsupportedError as refusal:
            assert f"{name}.{member}" in str(refusal) and not hasattr(ours, member)
            continue
        if expected and inspect.isfunction(found) and names(found):
            assert names(found)[: len(expected)] == expected, (name, member)


def describe(cuda):
    if not isinstance(cuda, type):
        return parameters(cuda)
    public = {name: getattr(cuda, name) for name in dir(cuda) if not name.startswith("_")}
    members = {name: inspect.isfunction(it) and names(it) for name, it in public.items()}
    return {"made": names(cuda), "members": members}


def compare_every_name():
    target = active_target()
    uncuda.deactivate()
    cudas = {name: describe(in_cuda(name)) for name in (*ROUTED, *PRIVATE) if in_cuda(name)}
    is_mirrored = target.record.mirrors_cuda
    spied = [name for name in cudas if is_mirrored and inspect.isfunction(target.twin(name))]
    for name in spied:
        spy_on(target, name)
    uncuda.activate(target.record.backend, quiet=True)
    assert len(cudas) > 50 and (spied or not is_mirrored)
    for name, cuda in cudas.items():
        if isinstance(cuda, dict) and TABLE[name].vendor_only and target.twin(name) is None:
            with pytest.raises(UnsupportedError, match=name):
                in_cuda(name)()
        elif isinstance(cuda, dict):
            check_class(name, cuda)
        elif name in spied:
            check_arguments_arrive(name, cuda)
        elif name in TABLE:
            ours = inspect.signature(route_of(in_cuda(name))())
            ours.bind(**dict.fromkeys(each.name for each in cuda))
            ours.bind(*cuda)


def use_streams_and_events():
    cuda = torch.cuda
    event = cuda.Event(enable_timing=True, blocking=True, interprocess=False, external=False)
    event.record()
    assert isinstance(event.cuda_event, int)
    lowest, highest = cuda.Stream.priority_range()
    stream = cuda.Stream(priority=highest)
    assert lowest > highest == stream.priority and isinstance(stream, cuda.Stream)
    assert cuda.ExternalStream(stream.cuda_stream).cuda_stream == stream.cuda_stream
    first = cuda.current_stream()
    cuda.set_stream(stream)
    assert cuda.default_stream() == first != cuda.current_stream()
    cuda.set_stream(cuda.default_stream())
    assert cuda.current_stream() == first


def use_graphs():
    x = torch.ones(2, device="cuda")
    graph = torch.cuda.CUDAGraph(keep_graph=True)
    graph.enable_debug_mode()
    with torch.cuda.graph(cuda_graph=graph, capture_error_mode="thread_local"):
        y = x * 2
    graph.instantiate()
    x.fill_(3)
    graph.replay()
    assert y.tolist() == [6, 6]
    assert torch.cuda.graph(graph, None, None, "relaxed").capture_stream is not None
    with pytest.raises(UnsupportedError, match=r"CUDAGraph\.raw_cuda_graph .*torch\.profiler"):
        graph.raw_cuda_graph()


if __name__ == "__main__":
    globals()[sys.argv[1]]()
