import pytest
from hypothesis import settings

import uncuda

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _ends_deactivated():
    yield
    left_active = uncuda.is_activated()
    while uncuda.is_activated():
        uncuda.deactivate()
    assert not left_active


@pytest.fixture(params=["rebinding", "function-mode"])
def gpu(request, monkeypatch):
    """An activation by each mechanism in turn."""
    monkeypatch.setenv("UNCUDA_REDIRECT", request.param)
    with uncuda.activate("cpu", quiet=True):
        yield


@pytest.fixture
def cpu():
    with uncuda.activate("cpu", quiet=True):
        yield
