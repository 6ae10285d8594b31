import os
import signal

# Two test processes share the cores, and one's spinning threads would hold up the other.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
# Or Inductor would prove, with a compiler and a new Python each, every instruction set it finds.
os.environ.setdefault("TORCHINDUCTOR_VEC_ISA_OK", "1")

import pytest
import torch
from hypothesis import settings

import support
import uncuda

# A shell's background jobs ignore Ctrl-C, and so would the programs that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _ends_deactivated():
    yield
    left_active = uncuda.is_activated()
    while uncuda.is_activated():
        uncuda.deactivate()
    assert not left_active


def pytest_sessionstart(session):
    """Compile once, before the workers start, so that no test sees the progress line."""
    if os.name == "posix" and not hasattr(session.config, "workerinput"):
        support.succeeded(support.uncuda("build"))


@pytest.fixture(params=["cpu-rebinding", "cpu-function-mode", "sim-rebinding", "sim-function-mode"])
def gpu(request, monkeypatch):
    """An activation on each back end, by each mechanism, in turn."""
    backend, _, mechanism = request.param.partition("-")
    monkeypatch.setenv("UNCUDA_REDIRECT", mechanism)
    with uncuda.activate(backend, quiet=True):
        torch.manual_seed(0)
        yield


@pytest.fixture
def cpu():
    with uncuda.activate("cpu", quiet=True):
        torch.manual_seed(0)
        yield


@pytest.fixture
def sim():
    with uncuda.activate(gpus=2, quiet=True):
        torch.manual_seed(0)
        yield
