"""Each program has one fault, which `mended` removes."""

import functools
import inspect

import pytest
import torch

ones = functools.partial(torch.ones, device="cuda")


def missing_wait_stream(mended):
    side = torch.cuda.Stream()
    x = ones(256)  # one side
    if mended:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        x.sum()  # other side
    return x


def event_recorded_too_early(mended):
    side, event, x = torch.cuda.Stream(), torch.cuda.Event(), ones(256)
    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        event.record()
        x.mul_(2)  # one side
        if mended:
            event.record()
    event.wait()
    return x + 1  # other side


def overlapping_columns(mended):
    x = ones((8, 8))
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        x[:, : 4 if mended else 5].zero_()  # one side
    return x[:, 4:].add_(1)  # other side


def copy_from_another_device(mended):
    side = torch.cuda.Stream(1)
    with torch.cuda.stream(side):
        x = ones(256, device="cuda:1")  # one side
    if mended:
        torch.cuda.current_stream(1).wait_stream(side)
    return x.to("cuda:0")  # other side


def gradient_from_another_stream(mended):
    side, weight = torch.cuda.Stream(), ones(256).requires_grad_()
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        (weight * weight).sum().backward()  # one side
    if mended:
        torch.cuda.current_stream().wait_stream(side)
    return weight.grad.sum()  # other side


def missing_record_stream(mended):
    side, x = torch.cuda.Stream(), ones(256)
    side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        x.sum()  # one side
    if mended:
        x.record_stream(side)
    del x
    return ones(256)  # other side


def new_tensor_filled_in_another_stream(mended):
    side = torch.cuda.Stream()
    ones(256).sum()  # one side
    x = torch.empty(256, device="cuda")
    if mended:
        side.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(side):
        return x.zero_()  # other side


def download_read_at_once(mended):
    host = ones(256).to("cpu", non_blocking=True)  # one side
    if mended:
        torch.cuda.current_stream().synchronize()
    return host.sum()  # other side


def download_handed_to_numpy(mended):
    host = ones(256).to("cpu", non_blocking=not mended)  # one side
    return host.numpy()  # other side


def upload_overwritten(mended):
    host, copied = torch.ones(256).pin_memory(), torch.cuda.Event()
    x = host.cuda(non_blocking=True)  # one side
    copied.record()
    host.sum()
    if mended:
        copied.synchronize()
    host[:4].zero_()  # other side
    return x


def empty_read(mended):
    x = (torch.zeros if mended else torch.empty)(8, device="cuda")  # one side
    return x * 2  # other side


def half_written_and_copied(mended):
    x = torch.empty(2, 3, dtype=torch.bfloat16, device="cuda")  # one side
    x[torch.tensor([0, 1] if mended else [1], device="cuda")] = 1
    return x.t().amax()  # other side


def empty_converted(mended):
    x = torch.empty(8, device="cuda").half()  # one side
    if mended:
        x.fill_(1)
    return x.sum()  # other side


def accumulated_into_empty(mended):
    x = torch.empty(4, 4, device="cuda")  # one side
    return x.addmm_(ones((4, 4)), ones((4, 4)), beta=0 if mended else 1)  # other side


def empty_shown_to_the_host(mended):
    x = torch.empty(8, dtype=torch.int32, device="cuda")  # one side
    if mended:
        x[:5] = 1
    return x.cpu()  # other side


FAULTS = {
    missing_wait_stream: "stream-race",
    event_recorded_too_early: "stream-race",
    overlapping_columns: "stream-race",
    copy_from_another_device: "stream-race",
    gradient_from_another_stream: "stream-race",
    missing_record_stream: "reuse",
    new_tensor_filled_in_another_stream: "reuse",
    download_read_at_once: "early-host-access",
    download_handed_to_numpy: "early-host-access",
    upload_overwritten: "early-host-access",
    empty_read: "unwritten",
    half_written_and_copied: "unwritten",
    empty_converted: "unwritten",
    accumulated_into_empty: "unwritten",
    empty_shown_to_the_host: "unwritten",
}


def marked_lines(function):
    lines, first = inspect.getsourcelines(function)
    return [f"{__file__}:{at}\n" for at, line in enumerate(lines, first) if line.endswith("side\n")]


@pytest.mark.parametrize("program", FAULTS)
def test_the_fault_is_found_with_both_lines_and_its_twin_is_clean(findings, program):
    program(True)
    assert findings() == ""
    torch.cuda.synchronize(0)
    torch.cuda.synchronize(1)
    program(False)
    found = findings()
    assert found.startswith(f"{FAULTS[program]}: ")
    assert found.count("Fix: ") == 1
    assert [line for line in marked_lines(program) if line not in found] == []


def test_a_finding_is_told_once(findings):
    for _ in range(3):
        missing_wait_stream(False)
        torch.cuda.synchronize()
    assert findings().count("stream-race") == 1


def test_unwritten_values_are_followed_through_copies(findings):
    joined = torch.cat([ones(4), torch.empty(4, device="cuda")]).clone()
    joined[:4].sum()
    assert findings() == ""
    joined.sum()
    assert findings().startswith("unwritten: ")


def test_a_graph_is_in_the_stream_of_its_replay(findings):
    x, graph = torch.empty(256, device="cuda"), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        y = x * 2
    x.fill_(1)
    graph.replay()
    assert y.sum().item() == 512
    assert findings() == ""
    with torch.cuda.stream(torch.cuda.Stream()):
        graph.replay()
    y.sum()
    assert findings().startswith("stream-race: ")
