import pytest

import uncuda
from uncuda._sim import checks


@pytest.fixture
def findings():
    """Gives the text of what has been found since its last call."""
    with uncuda.activate(gpus=2, sanitize=True, quiet=True):
        yield checks.take_findings
        assert checks.take_findings() == ""
