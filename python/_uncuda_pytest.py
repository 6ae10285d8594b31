"""`pytest --uncuda`: run a project's GPU tests on the virtual GPU. Inert without the option."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import tempfile
from collections.abc import Generator
from typing import Any

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("uncuda", "running GPU tests without a GPU")
    group.addoption("--uncuda", action="store_true", help="make cuda mean a virtual GPU")
    group.addoption("--uncuda-gpus", metavar="N", help="how many virtual GPUs")
    group.addoption("--uncuda-gpu", metavar="NAME", help="the card to stand for, such as t4")
    group.addoption("--uncuda-gpu-memory", metavar="SIZE", help="its memory, such as 24GiB")
    group.addoption(
        "--uncuda-no-compute",
        action="store_true",
        default=None,
        help="give large tensors memory but no values, to test a memory budget",
    )
    group.addoption(
        "--uncuda-strict",
        action="store_true",
        default=None,
        help="refuse what the card would refuse",
    )
    group.addoption(
        "--uncuda-sanitize",
        action="store_true",
        default=None,
        help="fail the tests that have races, bad accesses or reads of unwritten memory",
    )


def _take_findings() -> str:
    checks = sys.modules.get("uncuda._sim.checks")
    return str(checks.take_findings()) if checks else ""


class _Findings:
    """Fails the phase of a test in which `--sanitize` finds something."""

    def __init__(self) -> None:
        self._unchecked: dict[str, None] = {}

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._unchecked |= dict.fromkeys(re.findall("uncuda: .* not checked.*", report.capstderr))

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        """pytest hides what a test that passes has printed."""
        for line in self._unchecked:
            terminalreporter.write_line(line, yellow=True)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        outcome = yield
        if found := _take_findings():
            # Or the work that this test left in its streams would fail the next one.
            with contextlib.suppress(RuntimeError):
                sys.modules["torch"].cuda.synchronize()
            failure = pytest.fail.Exception(f"uncuda: {found}", pytrace=False)
            failure.__context__ = outcome.exception
            outcome.force_exception(failure)

    pytest_runtest_setup = pytest_runtest_teardown = pytest_runtest_call


class _GuardOnFiles:
    """Fits the guard of a run without computing to a suite of tests."""

    def pytest_configure(self, config: pytest.Config) -> None:
        from uncuda._libraries.checkpoints.disk import scratch

        if config.option.basetemp:
            scratch.left_alone.append(os.path.realpath(config.option.basetemp) + os.sep)
        else:
            root = os.environ.get("PYTEST_DEBUG_TEMPROOT") or tempfile.gettempdir()
            scratch.left_alone.append(os.path.join(os.path.realpath(root), "pytest-of-"))

    def pytest_runtest_logstart(self) -> None:
        from uncuda._libraries.checkpoints.disk import watching

        watching.forget_escapes()


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    """Before any conftest.py, where `skipif(not torch.cuda.is_available())` may be decided."""
    given = early_config.known_args_namespace
    names = ("gpus", "gpu", "gpu_memory", "no_compute", "strict", "sanitize")
    hardware = {name: getattr(given, f"uncuda_{name}") for name in names}
    # Also under `uncuda run --sanitize`.
    if given.uncuda_sanitize or os.environ.get("UNCUDA_SANITIZE"):
        early_config.pluginmanager.register(_Findings())
    if not (given.uncuda or any(hardware.values())):
        return
    import uncuda
    from uncuda._base.settings import HOST_BACKEND

    is_virtual = HOST_BACKEND is uncuda.Backend.SIM and not os.environ.get("UNCUDA_BACKEND")
    try:
        uncuda.activate("sim" if is_virtual else None, **hardware)
    except uncuda.UncudaError as error:
        raise pytest.UsageError(f"uncuda: {error}") from None
    early_config.add_cleanup(uncuda.deactivate)
    if given.uncuda_no_compute:
        early_config.pluginmanager.register(_GuardOnFiles())
