"""Whether a run fits each card. docs/reference/reports.md gives the rules."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from uncuda._base.settings import Options
from uncuda._sim.workspaces import workspaces
from uncuda._tables.gpus import NOMINAL_CAPABILITY, PROFILES, Profile

from .devices import Device
from .wording import place

_FIRST_WITH_BFLOAT16 = (8, 0)


def context_allowance(memory: int) -> int:
    """What the driver keeps of a card. docs/reference/reports.md has the figures behind it."""
    return min(memory // 16, 2**30)


class _Doubt(NamedTuple):
    """A reason why another card's figures would not be this run's."""

    text: str
    may_need_more: bool
    #: The least that it could need instead. None if it would need no less.
    may_need_only: int | None = None


class Judge:
    def __init__(
        self,
        devices: list[Device],
        notes: list[dict[str, Any]],
        options: Options,
        process: dict[str, Any],
        status: int,
    ) -> None:
        self._options, self._process, self._status = options, process, status
        self.hungriest = max(devices, key=lambda device: (device.least, device.reserved))
        allocated = max(device.allocated for device in devices)
        refused = [device for device in devices if device.listed["out_of_memory_errors"]]
        self._was_refused = bool(refused)
        self._went_on = bool(refused) and (
            status == 0 or all(device.stepped_after_refusals for device in refused)
        )
        # Under pressure the allocator gives up its cache, so the need lies between these two.
        self._least = allocated if self._went_on else self.hungriest.least
        self._most = max(device.reserved for device in devices)
        self._attention = [note for note in notes if note["kind"] == "attention"]
        self._askers = {
            note["subject"]: place(note) for note in reversed(notes) if note["kind"] == "asked"
        }

    def _more_workspace(self, card: Profile) -> int:
        def size(profile: Profile | None) -> int:
            blas, blas_lt, _ = workspaces(profile, tuple(self._process["release"]), os.environ)
            return blas + blas_lt

        held, here = self.hungriest.workspaces, size(self._options.gpu)
        return round(held * (size(card) / here - 1)) if here else 0

    def _unfused_on(self, key: str) -> bool:
        return any(note["fused"] and key in note["otherwise"] for note in self._attention)

    def _doubts(self, card: Profile) -> Iterator[_Doubt]:
        roles = self.hungriest.listed["peak_by_role"]
        if roles is None:
            yield _Doubt("The figures are those of another device's kernels.", True, 0)
            return
        lasting = roles["weights"] + roles["gradients"] + roles["optimizer_state"]
        if self._went_on:
            yield _Doubt("The program goes another way when it runs out of memory.", True, 0)
        if self._unfused_on(card.key):
            yield _Doubt("Attention would keep its whole score matrix there.", True)
        if any(not note["fused"] and card.key in note["otherwise"] for note in self._attention):
            yield _Doubt("Attention would take a fused kernel there.", False, lasting)
        if self._attention and card.vendor != "nvidia":
            yield _Doubt("Its attention kernels are not modelled.", True)
        here = self._options.gpu.capability if self._options.gpu else NOMINAL_CAPABILITY
        is_older = card.capability < _FIRST_WITH_BFLOAT16
        if "capability" in self._askers and is_older != (here < _FIRST_WITH_BFLOAT16):
            text = f"{self._askers['capability']} may choose a type by the card's capability."
            yield _Doubt(text, is_older, None if is_older else 0)
        if "memory" in self._askers:
            text = f"{self._askers['memory']} may fit the program to the card's memory."
            # Inference may leave layers on the host, but training would only take smaller batches.
            yield _Doubt(text, False, lasting if self.hungriest.listed["steps"] else 0)

    def _as_run(self, room: int) -> str:
        if self._least > room:
            return "no"
        if self._status or self._was_refused:
            return "unknown"
        return "yes" if self._most <= room else "tight"

    def _figures(self, memory: int, verdict: str, extra: int = 0) -> dict[str, Any]:
        held = max(self._most, self._least) if verdict in ("yes", "unknown") else self._least
        return self._needing(memory, verdict, held + extra)

    def _needing(self, memory: int, verdict: str, held: int) -> dict[str, Any]:
        context = context_allowance(memory)
        return {
            "memory_bytes": memory,
            "verdict": verdict,
            "context_bytes": context,
            "need_bytes": held + context,
            "headroom_bytes": memory - context - held,
            "need_is_lower_bound": bool(self._status) or (self._was_refused and not self._went_on),
            "doubts": [],
        }

    def asked_card(self) -> dict[str, Any] | None:
        """The one that the program ran on, whose kernels and errors are therefore its own."""
        gpu = self._options.gpu
        memory = self._options.gpu_memory or (gpu.memory if gpu else None)
        if memory is None:
            return None
        if self._went_on:
            figures = self._needing(memory, "recovered", self._least)
        elif self._was_refused:
            figures = self._figures(memory, "no")
        elif self._most > memory:  # With --past-oom, which released the cache first.
            figures = self._needing(memory, "no", self._most)
        else:
            figures = self._figures(memory, self._as_run(memory - context_allowance(memory)))
        is_listed = gpu is not None and gpu.memory == memory
        return {
            "gpu": gpu.key if gpu and is_listed else None,
            "name": gpu.name if gpu else None,
            **figures,
        }

    def _other_card(self, card: Profile) -> dict[str, Any]:
        extra = self._more_workspace(card)
        room = card.memory - context_allowance(card.memory) - extra
        verdict = self._as_run(room)
        doubts = [
            doubt.text
            for doubt in self._doubts(card)
            if (
                doubt.may_need_only is not None and doubt.may_need_only <= room
                if verdict == "no"
                else doubt.may_need_more
            )
        ]
        figures = self._figures(card.memory, verdict, extra)
        return {**figures, "verdict": "unknown" if doubts else verdict, "doubts": doubts}

    def cards(self) -> Iterator[dict[str, Any]]:
        asked = self.asked_card()
        for card in PROFILES.values():
            figures = asked if asked and asked["gpu"] == card.key else self._other_card(card)
            fits = "no" if self.hungriest.least > card.memory else self._as_run(card.memory)
            if figures["doubts"] and fits != "no" and self._process["backend"] == "sim":
                fits = "unknown"
            yield {"gpu": card.key, "name": card.name, "fits": fits, **figures}

    def caveats(self) -> Iterator[str]:
        """About the card that the program ran on."""
        gpu = self._options.gpu
        if gpu and gpu.vendor != "nvidia":
            yield f"The kernels of the {gpu.name} are not modelled, so it may need more than this."
        unfused = ", ".join(filter(self._unfused_on, PROFILES))
        if gpu is None and self._options.gpu_memory and unfused:
            yield (
                f"Attention would keep its whole score matrix on {unfused}, and so need more; "
                "--gpu follows a card's choice of kernels."
            )
        if "memory" in self._askers:
            yield (
                f"{self._askers['memory']} asked how much memory the card has, so the program may "
                "have fitted itself to that, for instance by leaving layers on the host."
            )
