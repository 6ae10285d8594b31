"""A report's split of the peak, and its lines."""

import json
from pathlib import Path

import pytest

from support import TORCH_RELEASE, succeeded, uncuda

MIB = 2**20
# In MiB: weights, gradients, optimizer state, activations and other.
SPLITS = {
    "first_foreach_step": (4, 4, 8, 0, 4),
    "state_made_by_the_step_itself": (4, 4, 4, 0, 0),
    "compiled_update": (1, 1, 2, 0, 0),
    "frozen_and_scaled": (4, 1, 2, 0, 0),
    "master_copy": (2, 6, 4, 0, 0),
    "checkpointed": (2, 0, 0, 16, 4),
    "inference_on_a_copy": (3, 0, 0, 2, 2),
    "without_modules": (1, 0, 0, 6, 0),
    "loaded_by_a_worker": (0, 0, 0, 0, 1),
    "refused_while_moved": (4, 0, 0, 0, 0),
    "refused_in_first_forward": (4, 0, 0, 16, 0),
    "ddp": (4, 8, 8, 0, 0),
    # FSDP holds the previous layer's input to the reduce-scatter beside the four gradients. With
    # one rank, torch 2.16 uses that buffer as the gradient itself (`_reduce_single_rank`).
    "fully_sharded": (5, 4 if TORCH_RELEASE >= (2, 16) else 5, 8, 0, 0),
}


@pytest.fixture(scope="module")
def devices(tmp_path_factory):
    report = tmp_path_factory.mktemp("roles") / "report.json"
    scenes = Path(__file__).with_name("role_scenes.py")
    words = ("--gpu-memory=64MiB", "--report", report, scenes, *SPLITS)
    result = uncuda("run", *words, CUBLAS_WORKSPACE_CONFIG=":0:0")
    names = dict(zip(map(int, succeeded(result).split()), SPLITS, strict=True))
    assert (
        f"the hungriest of {len(SPLITS)}" in result.stderr and "may be wrong" not in result.stderr
    )
    return {names[one["pid"]]: one for one in json.loads(report.read_text())["devices"]}


def test_the_peak_is_split_by_what_the_memory_is_for(devices):
    splits = {
        name: tuple(round(size / MIB) for size in device["peak_by_role"].values())
        for name, device in devices.items()
    }
    assert splits == SPLITS
    for device in devices.values():
        assert sum(device["peak_by_role"].values()) == device["peak_allocated_bytes"]


def test_a_librarys_memory_is_under_the_users_line_that_led_to_it(devices):
    device = devices["loaded_by_a_worker"]
    (own,), (innermost,) = device["own_lines_at_peak"], device["lines_at_peak"]
    assert own["source"].startswith("pool.submit") and own["inside"] == [innermost]
    assert (innermost["file"], innermost["bytes"]) == ("/site-packages/library.py", MIB)


def test_the_chart_goes_by_step(devices):
    device = devices["ddp"]
    highest = {}
    for at, allocated, _ in device["by_step"]:
        highest[int(at)] = max(highest.get(int(at), 0), allocated)
    assert device["steps"] == 3 and list(highest) == [0, 1, 2, 3, 4]
    assert highest[0] < highest[device["peak_step"]] == device["peak_allocated_bytes"]
    inference = devices["inference_on_a_copy"]
    assert (inference["steps"], inference["peak_step"]) == (0, 1)
