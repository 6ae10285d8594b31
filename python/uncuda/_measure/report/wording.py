"""The sentences that the page and the summary share."""

from __future__ import annotations

import os
import re
import signal
from collections.abc import Iterator
from typing import Any, NamedTuple

from uncuda._tables.gpus import PROFILES

Json = dict[str, Any]

ROLES = {
    "weights": "weights",
    "gradients": "gradients",
    "optimizer_state": "optimizer state",
    "activations": "activations",
    "other": "other",
}
NOT_COMPUTED = "Nothing was computed, so the losses and outputs that it printed mean nothing."


class Answer(NamedTuple):
    verdict: str
    headline: str
    details: list[str]


def in_units(size: float) -> str:
    for unit, scale in (("TiB", 2**40), ("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10)):
        if size >= scale:
            return f"{size / scale:.1f} {unit}"
    return f"{size:.0f} B"


def counted(count: int, thing: str) -> str:
    return f"{count:,} {thing}{'s' * (count != 1)}"


def place(line: Json) -> str:
    """A library's file is named from its package, and the user's from the working folder."""
    if not line["file"]:
        return "elsewhere"
    file = re.sub(r"(?s).*/(site|dist)-packages/", "", line["file"])
    return f"{file.removeprefix(os.getcwd() + os.sep)}:{line['line']}"


def ending(report: Json) -> str:
    status = report["exit_status"]
    if status < 0:
        return f"was killed by signal {-status} ({signal.strsignal(-status)})"
    return f"failed with exit status {status}" if status else "finished"


def hungriest(report: Json) -> Json:
    device: Json = report["devices"][report["hungriest"]]
    return device


def name_of(device: Json, report: Json) -> str:
    name = f"cuda:{device['index']}"
    if device["rank"] is not None:
        return f"rank {device['rank']}, {name}"
    is_alone = len({other["pid"] for other in report["devices"]}) == 1
    return name if is_alone else f"{name} in process {device['pid']}"


def moment_of_peak(device: Json) -> str:
    """Empty if there is nothing to tell apart."""
    step, steps = device["peak_step"], device["steps"]
    if step == 0 and device["by_step"][-1][0] >= 1:
        return "during the set-up"
    if not steps:
        return ""
    return f"in step {step}" if step <= steps else f"after step {steps}"


def peak_of(device: Json) -> str:
    text = (
        f"peak {in_units(device['peak_allocated_bytes'])} allocated, "
        f"{in_units(device['peak_reserved_bytes'])} reserved"
    )
    if moment := moment_of_peak(device):
        text += f", {moment}"
    if device["out_of_memory_errors"]:
        text += f"; out of memory when it needed {in_units(device['refused_demand_bytes'])}"
    return text


def smallest_card(report: Json) -> Json | None:
    holding = (card for card in report["profiles"] if card["verdict"] == "yes")
    return min(holding, key=lambda card: card["memory_bytes"], default=None)


def is_modelled(card: Json) -> bool:
    """Whether a run with its --gpu follows its choice of kernels."""
    return PROFILES[card["gpu"]].vendor == "nvidia"


def _budget(card: Json) -> str:
    return (
        f"It needs {'at least ' * card['need_is_lower_bound']}{in_units(card['need_bytes'])} of "
        f"the card's {in_units(card['memory_bytes'])}, counting "
        f"{in_units(card['context_bytes'])} for the driver's context."
    )


def _after_refusal(report: Json, card: Json, name: str) -> Answer:
    advice = (
        "The run ended at its out-of-memory error; --past-oom goes on and finds the whole need."
    )
    if report["past_oom"]:
        advice = "The run ended at an out-of-memory error, in spite of --past-oom."
    if card["headroom_bytes"] < 0:
        headline = f"Does not fit {name}: at least {in_units(-card['headroom_bytes'])} short"
        return Answer("no", headline, [_budget(card), advice])
    cause = "That leaves room, so fragmentation or a limit that the program set is to blame."
    return Answer("no", f"Does not fit {name}", [_budget(card), cause, advice])


def _for_card(report: Json, card: Json) -> Answer:
    verdict, margin = card["verdict"], in_units(abs(card["headroom_bytes"]))
    name = f"the {card['name']}" if card["gpu"] else f"a card of {in_units(card['memory_bytes'])}"
    errors = sum(device["out_of_memory_errors"] for device in report["devices"])
    details = [_budget(card)]
    if verdict == "recovered":
        headline = f"Ran out of memory on {name}, and went on"
        details = [
            f"The program caught {counted(errors, 'out-of-memory error')}. Whether it did all its "
            "work in less memory, or left some out, is for its own output to say."
        ]
    elif errors:
        return _after_refusal(report, card, name)
    elif verdict == "no":
        headline = f"Does not fit {name}: {'at least ' * card['need_is_lower_bound']}{margin} short"
        unused = (
            card["need_bytes"] - card["context_bytes"] - hungriest(report)["peak_allocated_bytes"]
        )
        if report["past_oom"] and unused > card["need_bytes"] / 50:
            details.append(f"Fragmentation accounts for {in_units(unused)} of that.")
    elif verdict == "unknown":
        headline = f"May fit {name}, but the run was cut short"
    elif verdict == "tight":
        headline = f"Barely fits {name}, with at most {margin} to spare"
        details.append("PyTorch would have to give up its cache, so it depends on fragmentation.")
    else:
        headline = f"Fits {name}, with {margin} to spare"
    return Answer(verdict, headline, details)


def _for_no_card(report: Json) -> Answer:
    if card := smallest_card(report):
        headline = (
            f"Needs {in_units(card['need_bytes'])}; the smallest card that holds it is the "
            f"{card['name']}"
        )
        return Answer("yes", headline, [_budget(card)])
    largest = max(report["profiles"], key=lambda card: card["memory_bytes"])
    need = f"Needs {'at least ' * largest['need_is_lower_bound']}{in_units(largest['need_bytes'])}"
    details = [f"That counts {in_units(largest['context_bytes'])} for the driver's context."]
    if report["backend"] == "sim" and hungriest(report)["out_of_memory_errors"]:
        details.append("It ran out of memory; name a card with --gpu, or go on with --past-oom.")
    if all(card["verdict"] == "no" for card in report["profiles"]):
        return Answer("no", f"{need}, which is more than any one card has", details)
    return Answer("unknown", need, details)


def answer(report: Json) -> Answer:
    if report["devices"]:
        return _for_card(report, report["card"]) if report["card"] else _for_no_card(report)
    if report["backend"] == "cpu":
        return Answer("unknown", "The cpu back end has no GPU memory; use --backend sim", [])
    return Answer("unknown", "No GPU memory was recorded", [])


def limits(report: Json) -> Iterator[str]:
    """What a reader must know of the run, to trust its figures no further than they go."""
    if report["exit_status"]:
        yield f"The program {ending(report)}."
    if (job := report["job"]) and job["stands_in"]:
        rank = hungriest(report)["rank"] if report["devices"] else None
        yield (
            f"One process stood for rank {rank or 0} of {job['ranks']}, and the figures are for "
            "its GPU. Other ranks may need more."
        )
    if ended := report["ended"]:
        why = "once the peak was steady" if ended["reason"] == "steady" else "as --steps asked"
        yield (
            f"The run ended after {counted(ended['steps'], 'optimizer step')}, {why}. It did not "
            "see later or longer batches, or any evaluation, generation or saving that comes "
            "later; --steps all runs to the end."
        )
        if ended["varies"]:
            yield "The steps differed in what they allocated, so a later batch may well need more."
    yield from report["caveats"]
