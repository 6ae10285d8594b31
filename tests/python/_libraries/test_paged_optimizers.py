"""The paging of bitsandbytes' optimizer state, against a stand-in for its `functional`."""

import sys
import types

import torch

import uncuda


def test_paged_state_is_on_the_device_only_for_its_update(monkeypatch):
    def update(optimizer_name, g, p, state1, state2=None):
        p -= state1.add_(g) * state2.add_(2)

    functional = types.ModuleType("bitsandbytes.functional")
    functional.optimizer_update_32bit = update
    monkeypatch.setitem(sys.modules, "bitsandbytes", types.ModuleType("bitsandbytes"))
    monkeypatch.setitem(sys.modules, functional.__name__, functional)
    optimizer = types.ModuleType("bitsandbytes.optim.optimizer")
    optimizer._PAGED_DEVICE_TYPES = ("cuda", "xpu")
    monkeypatch.setitem(sys.modules, optimizer.__name__, optimizer)
    with uncuda.activate("sim", quiet=True):
        assert "sim" in optimizer._PAGED_DEVICE_TYPES
        param, grad = torch.zeros(2, 500, device="cuda"), torch.ones(2, 500, device="cuda")
        allocated = torch.cuda.memory_allocated()
        states = [functional.get_paged(2, 500, device=param.device) for _ in range(2)]
        for state in states:
            functional.fill(state, 0)
        for _ in range(2):
            functional.prefetch_tensor(states[0])
            functional.optimizer_update_32bit("adam", grad, param, states[0], state2=states[1])
        assert [x.unique().item() for x in (param.cpu(), *states)] == [-10, 2, 4]
        assert torch.cuda.memory_allocated() == allocated
    assert functional.optimizer_update_32bit is update
