"""The cards that the virtual GPU can stand for. Needs no torch.

Sizes and architectures are from Hugging Face's hardware list (huggingface.js). Where one was
published, the size is the one that nvidia-smi or npu-smi reports, which varies a little with
the driver and ECC; otherwise it is the nominal one.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from uncuda.exceptions import ValidationError

MIB = 2**20
MAX_GPUS = 64
#: Programs compare the capability with 8.0 to enable bfloat16 and fused attention.
NOMINAL_CAPABILITY = (8, 0)


class Chip(NamedTuple):
    """The defaults are nominal: programs divide by them."""

    multiprocessors: int
    megahertz: int = 1000
    #: As CUDA counts it: the bandwidth is twice this clock times the width of the bus.
    memory_megahertz: int = 1000
    bus_bits: int = 128
    l2_kibibytes: int = 1024
    watts: int = 100


#: docs/reference/gpus.md gives the sources, and marks the figures that are not confirmed.
CHIPS = {
    "rtx3060": Chip(28, 1777, 7501, 192, 2304, 170),
    "t4": Chip(40, 1590, 5001, 256, 4096, 70),
    "rtx5080": Chip(84, 2617, 15001, 256, 65536, 360),
    "l4": Chip(58, 2040, 6251, 192, 49152, 72),
    "rtx4090": Chip(128, 2520, 10501, 384, 73728, 450),
    "rx7900xtx": Chip(48, 2500, 10000, 384, 6144, 355),
    "v100": Chip(80, 1530, 877, 4096, 6144, 300),
    "rtx5090": Chip(170, 2407, 14001, 512, 98304, 575),
    "a100-40": Chip(108, 1410, 1215, 5120, 40960, 400),
    "h100": Chip(132, 1980, 2619, 5120, 51200, 700),
    "a100-80": Chip(108, 1410, 1593, 5120, 40960, 400),
    "h200": Chip(132, 1980, 3201, 6016, 61440, 700),
    "b200": Chip(148, 1965, 3996, 7680, 129536, 1000),
    "mi300": Chip(304, 2100, 2600, 8192, 4096, 750),
}


class Profile(NamedTuple):
    key: str
    name: str
    mebibytes: int
    capability: tuple[int, int]
    vendor: str = "nvidia"

    @property
    def memory(self) -> int:
        return self.mebibytes * MIB


PROFILES = {
    profile.key: profile
    for profile in (
        Profile("rtx3060", "NVIDIA GeForce RTX 3060", 12 * 1024, (8, 6)),
        Profile("t4", "Tesla T4", 15360, (7, 5)),
        Profile("rtx5080", "NVIDIA GeForce RTX 5080", 16303, (12, 0)),
        Profile("l4", "NVIDIA L4", 23034, (8, 9)),
        Profile("rtx4090", "NVIDIA GeForce RTX 4090", 24 * 1024, (8, 9)),
        Profile("rx7900xtx", "AMD Radeon RX 7900 XTX", 24 * 1024, (11, 0), "amd"),
        Profile("v100", "Tesla V100 32GB", 32510, (7, 0)),
        Profile("rtx5090", "NVIDIA GeForce RTX 5090", 32607, (12, 0)),
        Profile("a100-40", "NVIDIA A100 40GB", 40960, (8, 0)),
        # It has no CUDA capability, and gets the nominal one.
        Profile("ascend910b4-1", "Ascend 910B4-1", 65536, (8, 0), "huawei"),
        Profile("h100", "NVIDIA H100 80GB", 81559, (9, 0)),
        Profile("a100-80", "NVIDIA A100 80GB", 81920, (8, 0)),
        Profile("h200", "NVIDIA H200", 143771, (9, 0)),
        Profile("b200", "NVIDIA B200", 192 * 1024, (10, 0)),
        Profile("mi300", "AMD Instinct MI300", 192 * 1024, (9, 4), "amd"),
    )
}


def _letters_and_digits(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.lower()).removesuffix("gb")


def parse_profile(name: str) -> Profile:
    for profile in PROFILES.values():
        if _letters_and_digits(str(name)) == _letters_and_digits(profile.key):
            return profile
    raise ValidationError(f"unknown GPU {name!r}; choose from {', '.join(PROFILES)}")


def parse_count(value: int | str) -> int:
    if not (re.fullmatch(r"[0-9]{1,9}", str(value)) and 1 <= int(value) <= MAX_GPUS):
        raise ValidationError(f"the number of GPUs must be from 1 to {MAX_GPUS}, not {value!r}")
    return int(value)


def parse_size(value: int | str, what: str = "the GPU's memory") -> int:
    """Bytes, or a number with a unit. Cards are sold in binary units, so GB means GiB."""
    match = re.fullmatch(
        r"([0-9]{1,18}(?:\.[0-9]+)?) ?(?:([kmgt])i?)?b?", str(value).strip().lower()
    )
    size = 0 if match is None else int(float(match[1]) * 1024 ** " kmgt".index(match[2] or " "))
    if not MIB <= size <= 2**48:
        raise ValidationError(
            f"{what} must be a size such as 24GiB, from 1MiB to 256TiB, not {value!r}"
        )
    return size
