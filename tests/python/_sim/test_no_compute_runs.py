"""How a run without computing starts and ends."""

import json
import sys

import pytest

from support import execute, forked, run, succeeded, uncuda, write
from uncuda._sim.no_compute.ending import Peaks

ENDLESS = """
    import itertools, torch
    model = torch.nn.Sequential(torch.nn.Linear(8192, 8192), torch.nn.Linear(8192, 8192)).cuda()
    optimizer = torch.optim.AdamW(model.parameters())
    step = torch.compile(model)
    for number in itertools.count(1):
        loss = step(torch.randn(16, 8192).cuda()).sum()
        if loss < 0.01:
            break
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        print(number)
"""


def test_it_ends_by_itself_and_says_what_it_made_up(tmp_path):
    script, file = write(tmp_path / "train.py", ENDLESS), tmp_path / "fit.json"
    flags = ("-q", "--no-compute", "--past-oom", "--gpu-memory", "1GiB", "--report", file)
    done = uncuda("run", *flags, script)
    assert succeeded(done).split() == ["1", "2", "3", "4", "5"]
    said = done.stderr.splitlines()
    assert "mean nothing" in said[0] and "mean nothing" in said[-1]
    assert "eager figures" in done.stderr and "train.py:8" in done.stderr
    # Weights, gradients, two moments, and the step's temporary copy.
    assert json.loads(file.read_text())["devices"][0]["peak_allocated_bytes"] // 2**29 == 5


def test_it_waits_for_an_optimizer_that_starts_late(tmp_path):
    script = """
        import itertools, torch, uncuda
        uncuda.deactivate()
        uncuda.activate(no_compute=True)
        critic, generator = (torch.nn.Linear(512, 512).cuda() for _ in range(2))
        optimizers = {each: torch.optim.Adam(each.parameters()) for each in (critic, generator)}
        unused = torch.optim.SGD(critic.parameters())
        for number in itertools.count(1):
            for model in [critic, generator][: 1 + (number >= 40)]:
                model(model.weight).sum().backward()
                optimizers[model].step()
            print(number)
    """
    done = forked("sim", write(tmp_path / "gan.py", script), _UNCUDA_STEPS="steady")
    assert 44 <= len(succeeded(done).split()) < 80


def test_a_program_that_catches_everything_still_ends(tmp_path):
    script = """
        import torch, uncuda
        uncuda.deactivate()
        uncuda.activate(no_compute=True)
        weights = [torch.randn(512, 512, device="cuda", requires_grad=True) for _ in range(2)]
        optimizers = [torch.optim.SGD([weight], 0.1) for weight in weights]
        while True:
            try:
                for weight, optimizer in zip(weights, optimizers):
                    weight.sum().backward()
                    optimizer.step()
                print("step")
            except BaseException:
                print("caught")
    """
    done = forked("sim", write(tmp_path / "gan.py", script), _UNCUDA_STEPS=3)
    # The first of the optimizers has made three steps.
    assert succeeded(done).split() == ["step", "step", "caught"]


@pytest.mark.parametrize(
    ("start", "status", "steps"),
    [
        ("with multiprocessing.Pool(1) as pool: pool.apply(train)", 0, 2),
        ("threading.Thread(target=train).start(); threading.Event().wait()", 0, 2),
        ("sys.exit(not unittest.FunctionTestCase(train).run().wasSuccessful())", 1, 9),
    ],
)
def test_it_ends_a_pool_or_a_thread_but_not_a_test(tmp_path, start, status, steps):
    script = f"""
        import multiprocessing, sys, threading, unittest, torch, uncuda
        uncuda.deactivate()
        uncuda.activate(no_compute=True)

        def train():
            model = torch.nn.Linear(512, 512).cuda()
            optimizer = torch.optim.SGD(model.parameters(), 0.1)
            for _ in range(9):
                model(model.weight).sum().backward()
                optimizer.step()
                print("step", flush=True)
            raise AssertionError

        if __name__ == "__main__":
            {start}
    """
    done = forked("sim", write(tmp_path / "train.py", script), _UNCUDA_STEPS=2)
    assert (done.returncode, len(done.stdout.split())) == (status, steps), done.stderr


@pytest.mark.parametrize(
    ("mebibytes", "steps"),
    [
        ([100, 200] + [200] * 50, 6),
        ([200 + step / 1000 for step in range(50)], 5),
        ([200, 190, 180, 210] + [190] * 50, 34),
        ([200 + step for step in range(50)], None),
    ],
)
def test_when_a_peak_is_steady(mebibytes, steps):
    peaks = Peaks()

    def is_steady_after(size):
        peaks.add(int(size * 2**20), 2**30, int(size * 2**20))
        return peaks.are_steady

    assert (
        next((at + 1 for at, size in enumerate(mebibytes) if is_steady_after(size)), None) == steps
    )


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--steps", "3"], "--steps needs --no-compute"),
        (["--no-compute", "--steps", "0"], "positive whole number"),
        (["--no-compute", "--backend", "cpu"], "needs the sim back end"),
    ],
)
def test_bad_options(flags, message):
    done = run("", *flags)
    assert done.returncode == 2 and message in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize(
    "statement",
    ["[torch.nn.Linear(4096, 4096) for _ in range(64)]", "torch.ones(2**38, device='cuda')"],
)
def test_a_computed_run_stops_before_it_exhausts_the_host(tmp_path, statement):
    script = f"""
        import torch, uncuda
        uncuda.deactivate()
        uncuda.activate(gpu_memory="2TiB")
        {statement}
    """
    done = forked("sim", write(tmp_path / "large.py", script), UNCUDA_HOST_MEMORY="1GiB")
    assert done.returncode == 1
    assert "about to exhaust the host's 1.0 GiB" in done.stderr and "--no-compute" in done.stderr


def test_a_project_asserts_its_budget_with_pytest(tmp_path):
    source = """
        import torch

        def test_fits():
            model = torch.nn.Linear(2**16, 2**16, bias=False).cuda()
            assert torch.cuda.max_memory_allocated() == 16 * 2**30

        def test_does_not_fit():
            torch.nn.Linear(2**17, 2**16).cuda()
    """
    flags = ("--uncuda-no-compute", "--uncuda-gpu", "rtx4090")
    done = execute(
        sys.executable,
        "-m",
        "pytest",
        *flags,
        write(tmp_path / "test_budget.py", source),
        cwd=tmp_path,
    )
    assert "1 failed, 1 passed" in done.stdout and "CUDA out of memory" in done.stdout
