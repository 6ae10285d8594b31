"""Every card has all of CUDA's device properties."""

import re
import types
from pathlib import Path

import pytest
import torch

import uncuda
from support import ROOT
from uncuda._backends.target import Target
from uncuda._base.settings import Options
from uncuda._sim.hardware import Hardware
from uncuda._tables.backends import RECORDS
from uncuda._tables.gpus import CHIPS, PROFILES
from uncuda._torch.cuda.devices import Devices

# A CUDA build has these too, though its stub leaves them out.
BEYOND_THE_STUB = """regs_per_multiprocessor shared_memory_per_block_optin max_threads_per_block
pci_bus_id pci_device_id pci_domain_id"""
MAY_BE_ZERO = ("minor", "is_integrated", "is_multi_gpu_board", "pci_device_id", "pci_domain_id")
MAY_BE_ZERO += ("xcc_count",)


@pytest.fixture(scope="module")
def fields():
    stub = (Path(torch.__file__).parent / "_C/__init__.pyi").read_text()
    body = re.search(r"class _CudaDeviceProperties:\n((?:    .*\n)+)", stub)[1]
    built = vars(getattr(torch._C, "_CudaDeviceProperties", object))
    return {
        *re.findall(r"^    (\w+):", body, re.MULTILINE),
        *BEYOND_THE_STUB.split(),
        *(name for name, value in built.items() if isinstance(value, property)),
    }


def assert_whole(card, fields):
    assert [name for name in fields if not hasattr(card, name)] == []
    assert [name for name in fields if not getattr(card, name) and name not in MAY_BE_ZERO] == []


def test_the_default_card_and_the_cpu_are_whole(gpu, fields):
    assert_whole(torch.cuda.get_device_properties(0), fields)


@pytest.mark.parametrize("key", PROFILES)
def test_each_card_is_whole_and_as_documented(key, fields):
    with uncuda.activate(gpu=key, quiet=True):
        card = torch.cuda.get_device_properties(0)
    assert_whole(card, fields)
    assert card.shared_memory_per_block_optin <= card.shared_memory_per_multiprocessor
    page = (ROOT / "docs/reference/gpus.md").read_text()
    row = re.search(rf"^\| `{key}` \|(.*)", page, re.MULTILINE)[1]
    documented = [int(cell.strip(" *†")) for cell in row.split("|") if re.match(r" \d+\W* $", cell)]
    assert documented == [card.total_memory >> 20, *CHIPS.get(key, ())]


@pytest.mark.parametrize(
    ("key", "gigabytes"), [("t4", 320), ("a100-80", 2039), ("h100", 3350), ("mi300", 5300)]
)
def test_clock_and_bus_give_the_data_sheets_bandwidth(key, gigabytes):
    card = Hardware(profile=PROFILES[key]).figures
    bandwidth = 2 * card["memory_clock_rate"] * 1000 * card["memory_bus_width"] / 8
    assert bandwidth == pytest.approx(gigabytes * 1e9, rel=0.005)


def test_a_vendors_own_values_win(monkeypatch, fields):
    own = types.SimpleNamespace(name="Arc", total_memory=9, major=3, warp_size=None, type="gpu")
    vars(own).update(gpu_subslice_count=20, memory_clock_rate=2400, memory_bus_width=192)
    monkeypatch.setattr(torch.xpu, "get_device_properties", lambda index: own)
    target = Target(RECORDS[uncuda.Backend.XPU], Options.resolve("xpu"), "a test")
    card = Devices(target).get_device_properties(0)
    assert_whole(card, fields)
    assert (card.multi_processor_count, card.memory_clock_rate) == (20, 2_400_000)
    assert (card.memory_bus_width, card.major, card.warp_size, card.type) == (192, 8, 32, "gpu")


def test_a_card_keeps_its_identity_whichever_are_visible(monkeypatch):
    with uncuda.activate(gpus=3, quiet=True):
        cards = [torch.cuda.get_device_properties(index) for index in range(3)]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", f"GPU-{cards[2].uuid},1,GPU-0000,0")
    with uncuda.activate(gpus=3, quiet=True):
        assert torch.cuda.device_count() == 2
        assert vars(torch.cuda.get_device_properties(0)) == vars(cards[2]) != vars(cards[1])
