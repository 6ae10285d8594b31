"""The chip layer's worker."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from uncuda._tasks import ChipCallable, ChipCallConfig, ChipGraph, ChipStorageTaskArgs, _ChipWorker


def _configured(config: ChipCallConfig | None, fields: dict[str, Any]) -> ChipCallConfig:
    if config is None:
        config = ChipCallConfig()
    for name, value in fields.items():
        setattr(config, name, value)
    return config


class ChipWorker:
    """Runs orchestration functions on one device, through a host runtime library."""

    def __init__(self) -> None:
        self._impl = _ChipWorker()

    def init(
        self,
        host_path: object = "",
        aicpu_path: object = "",
        aicore_path: object = "",
        sim_context_lib_path: object = "",
    ) -> None:
        """Load a host runtime library, once. With no arguments, it is the CPU's."""
        self._impl.init(
            str(host_path), str(aicpu_path), str(aicore_path), str(sim_context_lib_path)
        )

    def set_device(self, device_id: int) -> None:
        self._impl.set_device(device_id)

    def reset_device(self) -> None:
        self._impl.reset_device()

    def finalize(self) -> None:
        """Reset the device and unload the library, for good."""
        self._impl.finalize()

    def run(
        self,
        callable: ChipCallable,
        args: ChipStorageTaskArgs,
        config: ChipCallConfig | None = None,
        **kwargs: Any,
    ) -> None:
        """Run to the end. Each keyword is assigned to `config`."""
        self._impl.run(callable, args, _configured(config, kwargs))

    def capture(
        self,
        callable: ChipCallable,
        args: ChipStorageTaskArgs,
        config: ChipCallConfig | None = None,
        **kwargs: Any,
    ) -> ChipGraph:
        """Call the orchestration function, and record its tasks without running them."""
        return self._impl.capture(callable, args, _configured(config, kwargs))

    def replay(self, graph: ChipGraph) -> None:
        """Run the recorded tasks, on what their tensors hold now."""
        self._impl.replay(graph)

    @property
    def initialized(self) -> bool:
        return self._impl.initialized

    @property
    def device_set(self) -> bool:
        return self._impl.device_set

    @property
    def device_id(self) -> int:
        return self._impl.device_id

    @property
    def last_output_dir(self) -> Path | None:
        """Where the last run put its trace and tensor dump, if it made either."""
        folder = self._impl.last_output_dir
        return Path(folder) if folder else None
