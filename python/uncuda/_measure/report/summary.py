"""A report in a few lines."""

from __future__ import annotations

from collections.abc import Iterator

from . import findings, wording
from .wording import Json, counted, in_units, place

_VERDICTS = {
    "no": "does not fit",
    "tight": "may not fit",
    "unknown": "may fit (the run was cut short)",
    "yes": "fits",
}
_EXAMPLES_LISTED = 3


def _memory(report: Json) -> Iterator[str]:
    device, count = wording.hungriest(report), len(report["devices"])
    among = f" (the hungriest of {count})" if count > 1 else ""
    yield f"{wording.name_of(device, report)}{among}: {wording.peak_of(device)}"
    if held := [(role, size) for role, size in (device["peak_by_role"] or {}).items() if size]:
        yield "  " + ", ".join(f"{wording.ROLES[role]} {in_units(size)}" for role, size in held)
    for line in device["own_lines_at_peak"][:1]:
        if line["file"]:
            yield f"  largest share: {in_units(line['bytes'])}, from {place(line)}"


def _cards(report: Json) -> Iterator[str]:
    groups: dict[str, list[str]] = {}
    for card in sorted(
        report["profiles"], key=lambda card: (bool(card["doubts"]), card["verdict"])
    ):
        words = _VERDICTS.get(card["verdict"])
        if card["doubts"]:
            is_modelled = wording.is_modelled(card)
            words = "run again with --gpu to tell" if is_modelled else "cannot tell (other kernels)"
        if words:
            groups.setdefault(words, []).append(card["gpu"])
    return (f"{words}: {', '.join(names)}" for words, names in groups.items())


def _some(heading: str, items: list[str]) -> Iterator[str]:
    if items:
        yield heading
        yield from (f"  {item}" for item in items[:_EXAMPLES_LISTED])
    if len(items) > _EXAMPLES_LISTED:
        yield f"  and {len(items) - _EXAMPLES_LISTED} more, which --report lists"


def _assumption(line: Json) -> str:
    inside = f" (in {place(line['inside'])})" if line["inside"] else ""
    return f"{place(line)}{inside}: {line['assumption']}"


def lines(report: Json) -> Iterator[str]:
    answer = wording.answer(report)
    yield answer.headline
    yield from (f"  {detail}" for detail in answer.details)
    if report["devices"]:
        yield from _memory(report)
        yield from _cards(report)
    if report["cpu_fallbacks"]:
        yield f"ran on the CPU: {', '.join(report['cpu_fallbacks'])}"
    assumed, withheld = report["assumed"], report["withheld"]
    yield from _some(
        f"the program read unknown values in {counted(len(assumed), 'place')}:",
        list(map(_assumption, assumed)),
    )
    yield from _some(
        "withheld, since the values are made up:",
        [f"{one['action']} {one['path']}" for one in withheld],
    )
    yield from wording.limits(report)
    if not report["computed"]:
        yield wording.NOT_COMPUTED
    if found := report.get("findings"):
        yield findings.tally(found)
