"""The random-number functions of `torch.sim`."""

from __future__ import annotations

from typing import Any

from .native import SimLibrary
from .streams import index_of


class Random:
    def __init__(self, library: SimLibrary) -> None:
        self._library = library
        self._generators: list[Any] = []
        self.default_generators: list[Any] = []

    def _show(self, count: int) -> None:
        """A device keeps its generator while it is hidden."""
        missing = range(len(self._generators), count)
        self._generators += map(self._library.default_generator, missing)
        self.default_generators[:] = self._generators[:count]

    def _generator(self, device: Any = None) -> Any:
        return self._generators[index_of(device)]

    def manual_seed(self, seed: int) -> None:
        if self.default_generators:
            self._generator().manual_seed(int(seed))

    def manual_seed_all(self, seed: int) -> None:
        for generator in self._generators:
            generator.manual_seed(int(seed))

    def seed(self) -> None:
        self._generator().seed()

    def seed_all(self) -> None:
        if self.default_generators:
            self.manual_seed_all(self._generator().seed())

    def initial_seed(self) -> int:
        return int(self._generator().initial_seed())

    def get_rng_state(self, device: Any = None) -> Any:
        return self._generator(device).get_state()

    def get_rng_state_all(self) -> list[Any]:
        return [self.get_rng_state(index) for index in range(len(self.default_generators))]

    def set_rng_state(self, new_state: Any, device: Any = None) -> None:
        self._generator(device).set_state(new_state.cpu())

    def set_rng_state_all(self, new_states: Any) -> None:
        for index, state in enumerate(new_states):
            self.set_rng_state(state, index)
