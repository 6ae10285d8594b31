"""The job that one process stands for, under `run --ranks`. Needs no torch."""

from __future__ import annotations

import os
from typing import NamedTuple

from uncuda._tables.gpus import MAX_GPUS
from uncuda.exceptions import ValidationError

from . import settings

_MOST_RANKS = 1 << 20
_USUAL_GPUS_PER_NODE = 8


class Job(NamedTuple):
    ranks: int
    rank: int
    #: What `--gpus` gave, or 0.
    gpus: int

    @classmethod
    def checked(cls, ranks: int, rank: int, gpus: int) -> Job:
        if ranks > _MOST_RANKS:
            raise ValidationError(f"--ranks goes up to {_MOST_RANKS}, not {ranks}")
        if not 0 <= rank < ranks:
            raise ValidationError(f"--rank must be from 0 to {ranks - 1}, not {rank}")
        return cls(ranks, rank, gpus)

    @classmethod
    def current(cls) -> Job | None:
        numbers = os.environ.get(settings.JOB)
        return cls(*map(int, numbers.split())) if numbers else None

    def _per_node(self, asked: int | None) -> int:
        if asked and self.ranks % asked == 0 and asked <= (self.gpus or MAX_GPUS):
            return asked
        most = self.gpus or _USUAL_GPUS_PER_NODE
        return next(count for count in range(most, 0, -1) if self.ranks % count == 0)

    def variables(self, per_node: int | None = None) -> dict[str, str]:
        """What torchrun gives this rank. `per_node` is followed if it can be."""
        per_node = self._per_node(per_node)
        node, local_rank = divmod(self.rank, per_node)
        values = {
            settings.JOB: " ".join(map(str, self)),
            "UNCUDA_GPUS": self.gpus or per_node,
            **dict.fromkeys(("RANK", "ROLE_RANK"), self.rank),
            **dict.fromkeys(("WORLD_SIZE", "ROLE_WORLD_SIZE"), self.ranks),
            "LOCAL_RANK": local_rank,
            "LOCAL_WORLD_SIZE": per_node,
            "GROUP_RANK": node,
            "GROUP_WORLD_SIZE": self.ranks // per_node,
            "ROLE_NAME": "default",
            # Nothing listens there, and nothing connects.
            "MASTER_ADDR": "127.0.0.1",
            "MASTER_PORT": 29500,
            "TORCHELASTIC_RUN_ID": "none",
            "TORCHELASTIC_RESTART_COUNT": 0,
            "TORCHELASTIC_MAX_RESTARTS": 0,
        }
        return {name: str(value) for name, value in values.items()}
