"""A checkpoint that release 0.1.0 wrote, holding objects whose modules have moved."""

import torch

import uncuda
from ascend_compat.cli import CheckReport
from support import ROOT


def test_a_released_checkpoint_opens_whole(cpu):
    stored = torch.load(ROOT / "tests/stored/objects-0.1.0.pt", weights_only=False)
    assert stored["backend"] is uncuda.Backend.SIM
    assert type(stored["properties"]) is type(torch.cuda.get_device_properties(0))
    assert stored["properties"].name == "a processor"
    assert stored["graph"] is torch.cuda.CUDAGraph
    assert isinstance(stored["stream"], torch.cuda.Stream)
    assert stored["stream"].record_event(stored["event"]).query()
    assert isinstance(stored["check"], CheckReport)
    assert [use.line for use in stored["check"].dependencies] == [2]
    assert stored["activation"].backend is uncuda.Backend.CPU
    assert stored["functions"] == [
        uncuda.is_activated,
        uncuda.set_log_level,
        uncuda.get_patch_stats,
    ]
    assert type(stored["plans"]) is type(torch.backends.cuda.cufft_plan_cache)
    assert stored["weights"].tolist() == [0, 1, 2]
