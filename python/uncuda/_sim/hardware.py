"""What the virtual GPU stands for. Needs no torch."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from uncuda._base.host import host_memory
from uncuda._base.platform import system
from uncuda._base.settings import Options
from uncuda._tables import properties
from uncuda._tables.gpus import CHIPS, NOMINAL_CAPABILITY, Chip, Profile

# The host is no limit then. Programs that grow until they run out of memory need some limit.
_WITHOUT_COMPUTING = 4 * 2**40
# In the order in which include/uncuda/cuda/parts/devices.h reads them.
_FOR_KERNELS = (
    "major",
    "minor",
    "multi_processor_count",
    "clock_rate",
    "memory_clock_rate",
    "memory_bus_width",
    "L2_cache_size",
    "max_threads_per_multi_processor",
    "shared_memory_per_block",
    "shared_memory_per_block_optin",
    "shared_memory_per_multiprocessor",
)


class Hardware(NamedTuple):
    gpus: int = 1
    profile: Profile | None = None
    memory: int | None = None
    #: Whether a request that does not fit is met all the same.
    overdraws: bool = False

    @classmethod
    def of(cls, options: Options) -> Hardware:
        usual = _WITHOUT_COMPUTING if options.no_compute and not options.gpu else None
        return cls(options.gpus or 1, options.gpu, options.gpu_memory or usual, options.past_oom)

    @property
    def name(self) -> str:
        return f"{self.profile.name} (virtual)" if self.profile else "uncuda virtual GPU"

    @property
    def capacity(self) -> int:
        return self.memory or (self.profile.memory if self.profile else host_memory())

    @property
    def capability(self) -> tuple[int, int]:
        return self.profile.capability if self.profile else NOMINAL_CAPABILITY

    @property
    def chip(self) -> Chip:
        return CHIPS.get(self.profile.key if self.profile else "") or Chip(system.usable_cores())

    @property
    def figures(self) -> dict[str, int]:
        return properties.figures(self.chip, self.capability)

    @property
    def threads(self) -> int:
        """Those resident at once. Memory depends on them, so the host's cores must not count."""
        chip = CHIPS.get(self.profile.key if self.profile else "") or CHIPS["a100-80"]
        return chip.multiprocessors * self.figures["max_threads_per_multi_processor"]

    @property
    def sensors(self) -> properties.Sensors:
        return properties.idle_sensors(self.chip)

    def visible(self, listed: str | None) -> list[int]:
        """The numbers of the cards that CUDA_VISIBLE_DEVICES lists, by number or by UUID.

        As in CUDA, the list ends at its first invalid entry, and a repeat voids it.
        """
        if listed is None:
            return list(range(self.gpus))
        seen: list[int] = []
        for entry in map(str.strip, listed.split(",")):
            named = [number for number in range(self.gpus) if _names(entry, number)]
            if len(named) != 1:
                break
            if named[0] in seen:
                return []
            seen += named
        return seen

    def for_kernels(self, numbers: Sequence[int]) -> str:
        """The value of `settings.CARD`, for a program that sees the cards of these numbers."""
        buses = [properties.address(number)["pci_bus_id"] for number in numbers]
        figures = map(self.figures.__getitem__, _FOR_KERNELS)
        blocks = properties.LIMITS[self.capability].blocks
        return " ".join(map(str, (self.capacity, *figures, blocks, len(buses), *buses, self.name)))


def _names(entry: str, number: int) -> bool:
    if entry.startswith("GPU-"):
        return f"GPU-{properties.nominal_uuid(number)}".startswith(entry)
    return re.fullmatch("[0-9]{1,9}", entry) is not None and int(entry) == number
