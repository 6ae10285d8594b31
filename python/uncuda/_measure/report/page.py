"""A report as one HTML page, with no scripts and nothing to fetch."""

from __future__ import annotations

import shlex
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import Path

from . import chart, wording
from .wording import Json, counted, in_units, place

_PARTS = {
    **wording.ROLES,
    "allocated": "tensors",
    "refused": "refused request",
    "cache": "PyTorch's cache",
    "context": "driver",
}
_LINES_SHOWN = 8
_ROWS_SHOWN_OPEN = 12
_NOT_COUNTED = (
    "The allowance for the driver's context is a sixteenth of the card, and at most 1 GiB. It does "
    "not cover NCCL's buffers, cuDNN's workspaces, a display, or other processes on the card."
)


def _code(text: object) -> str:
    return f"<code>{escape(str(text))}</code>"


def _faint(html: str) -> str:
    return f'<div class="faint">{html}</div>'


def _table(columns: dict[str, str], rows: Iterable[Sequence[str]]) -> str:
    """`columns` gives each heading's class, and the cells are HTML."""

    def row(tag: str, cells: Iterable[str]) -> str:
        pairs = zip(columns.values(), cells, strict=True)
        return "".join(f'<{tag} class="{style}">{cell}</{tag}>' for style, cell in pairs)

    body = "\n".join(f"<tr>{row('td', cells)}</tr>" for cells in rows)
    return f"<table><tr>{row('th', columns)}</tr>{body}</table>"


def _section(title: str, body: str, is_open: bool = True) -> str:
    return f"<details{' open' * is_open}><summary>{escape(title)}</summary>{body}</details>"


def _segments(parts: dict[str, int], whole: int) -> str:
    return "".join(
        f'<span class="{name}" style="width:{100 * size / whole:.2f}%" '
        f'title="{_PARTS[name]}: {in_units(size)}"></span>'
        for name, size in parts.items()
        if size > 0
    )


def _split(device: Json, card: Json | None) -> str:
    """The parts of the need, to the scale of the card."""
    allocated = device["peak_allocated_bytes"]
    parts = dict(device["peak_by_role"] or {"allocated": allocated})
    mark = ""
    if card:
        rest = "refused" if device["out_of_memory_errors"] else "cache"
        parts[rest] = max(0, card["need_bytes"] - card["context_bytes"] - allocated)
        parts["context"] = card["context_bytes"]
    else:
        parts["cache"] = device["peak_reserved_bytes"] - allocated
    whole = max(1, sum(parts.values()), card["memory_bytes"] if card else 0)
    if card and whole > card["memory_bytes"]:
        mark = f'<i style="left:{100 * card["memory_bytes"] / whole:.2f}%" title="the card"></i>'
    legend = "".join(
        f'<span class="{name}">{_PARTS[name]}<strong>{in_units(size)}</strong></span>'
        for name, size in parts.items()
        if size > 0
    )
    bar = f'<div class="bar whole">{_segments(parts, whole)}{mark}</div>'
    return f'{bar}<div class="legend">{legend}</div>'


def _source(line: Json) -> str:
    return f'<span class="place">{_code(place(line))}</span> {_code(line["source"])}'


def _lines(device: Json) -> str:
    peak = device["peak_allocated_bytes"]
    rows = []
    for line in device["own_lines_at_peak"][:_LINES_SHOWN]:
        inside = "".join(
            _faint(f"{in_units(inner['bytes'])} in {_source(inner)}") for inner in line["inside"]
        )
        bar = f'<div class="bar">{_segments(line["by_role"], peak)}</div>'
        rows.append((in_units(line["bytes"]), _source(line) + bar + inside))
    return _table({"Held": "number", "Allocated by": ""}, rows)


def _memory(report: Json) -> Iterator[str]:
    device = wording.hungriest(report)
    card = report["card"] or wording.smallest_card(report)
    yield _split(device, card)
    count = len(report["devices"])
    among = f", the hungriest of {count}" if count > 1 else ""
    caption = escape(f"{wording.name_of(device, report)}{among}: {wording.peak_of(device)}")
    if not device["by_step"]:
        yield f"<p>{caption}</p>"
        return
    yield f'<h2>Memory by step <span class="faint">&ensp;{caption}</span></h2>'
    limit = card["memory_bytes"] - card["context_bytes"] if card else None
    yield chart.draw(device, limit, card["name"] if card and card["gpu"] else "The card")


def _devices(report: Json) -> str:
    """Those with the same figures share a row."""
    alike: dict[tuple[int, int, int], list[Json]] = {}
    for device in report["devices"]:
        keys = ("peak_allocated_bytes", "peak_reserved_bytes", "out_of_memory_errors")
        allocated, reserved, errors = map(device.__getitem__, keys)
        alike.setdefault((allocated, reserved, errors), []).append(device)
    most = max(1, max(alike)[0])
    rows = []
    for (allocated, reserved, errors), (first, *rest) in sorted(alike.items(), reverse=True):
        name = wording.name_of(first, report) + (f", and {len(rest)} more" if rest else "")
        name += " (ran out of memory)" if errors else ""
        bar = _segments(first["peak_by_role"] or {"allocated": allocated}, most)
        rows.append(
            (f'{name}<div class="bar">{bar}</div>', in_units(allocated), in_units(reserved))
        )
    table = _table({"Device": "", "Allocated": "number", "Reserved": "number"}, rows)
    return _section("All devices", table, len(rows) <= _ROWS_SHOWN_OPEN)


def _verdict_on(card: Json) -> str:
    margin = in_units(abs(card["headroom_bytes"]))
    short = f"{'at least ' * card['need_is_lower_bound']}{margin} short"
    words = {
        "yes": f"fits, with {margin} to spare",
        "tight": f"may not fit, with at most {margin} to spare",
        "no": f"does not fit: {short}" if card["headroom_bytes"] < 0 else "does not fit",
        "recovered": "ran out of memory, and went on",
        "unknown": "cannot be said" if card["doubts"] else "may fit (the run was cut short)",
    }[card["verdict"]]
    html = f'<span class="{card["verdict"]}">{words}</span>'
    if card["doubts"]:
        as_run = short if card["headroom_bytes"] < 0 else f"{margin} to spare"
        doubts = escape(" ".join(card["doubts"]))
        again = f" Run again with {_code('--gpu ' + card['gpu'])}." * wording.is_modelled(card)
        html += _faint(f"This run's figures leave it {as_run}. {doubts}{again}")
    return html


def _cards(report: Json) -> str:
    rows = [
        (escape(card["name"]), in_units(card["memory_bytes"]), _verdict_on(card))
        for card in report["profiles"]
    ]
    table = _table({"Card": "card", "Memory": "number", "Verdict": ""}, rows)
    return _section("Which cards it fits", f'{table}<p class="faint">{_NOT_COUNTED}</p>')


def _made_up(report: Json) -> Iterator[str]:
    if assumed := report["assumed"]:
        rows = [
            (
                _source(line)
                + (_faint(f"in {_code(place(line['inside']))}") if line["inside"] else ""),
                escape(str(line["assumption"])),
            )
            for line in assumed
        ]
        table = _table({"Line": "", "What uncuda did": "card"}, rows)
        title = f"Where the program read unknown values ({counted(len(rows), 'place')})"
        yield _section(title, table, len(rows) <= _ROWS_SHOWN_OPEN)
    if withheld := report["withheld"]:
        rows = [(escape(str(one["action"])), _code(one["path"])) for one in withheld]
        table = _table({"Action": "card", "Of": ""}, rows)
        yield _section(
            "Withheld, since the values are made up", table, len(rows) <= _ROWS_SHOWN_OPEN
        )


def _calls(report: Json) -> Iterator[str]:
    if report["cpu_fallbacks"]:
        rows = [[_code(name)] for name in report["cpu_fallbacks"]]
        yield _section("Run on the CPU by the adapter", _table({"Operator": ""}, rows))
    calls = [(_code(call["name"]), call["count"], call["outcome"]) for call in report["calls"]]
    table = _table({"Call": "", "Times": "number", "Outcome": "card"}, calls)
    yield _section("CUDA calls", table, not report["devices"])


def _findings(found: list[Json]) -> str:
    rows = [
        (
            _code(one["kind"]),
            escape(one["summary"])
            + "".join(_faint(escape(line)) for line in (*one["sides"], f"Fix: {one['fix']}")),
        )
        for one in found
    ]
    table = _table({"Kind": "", "Finding": "card"}, rows)
    return _section(f"What the sanitizer found ({counted(len(rows), 'finding')})", table)


def _body(report: Json, program: str) -> Iterator[str]:
    answer = wording.answer(report)
    tag = "" if report["computed"] else '<span class="tag">sized without computing</span>'
    yield _faint(f"{_code(program)} {tag}")
    yield f'<h1 class="{answer.verdict}">{escape(answer.headline)}</h1>'
    yield f"<p>{escape(' '.join(answer.details))}</p>"
    if found := report.get("findings"):
        yield _findings(found)
    if report["devices"]:
        yield from _memory(report)
    limits = [*wording.limits(report), *([] if report["computed"] else [wording.NOT_COMPUTED])]
    if limits:
        items = "".join(f"<li>{escape(str(limit))}</li>" for limit in limits)
        yield _section("What to keep in mind", f"<ul>{items}</ul>")
    if report["devices"]:
        if (device := wording.hungriest(report))["own_lines_at_peak"]:
            yield _section("The lines that hold the peak", _lines(device))
        if len(report["devices"]) > 1:
            yield _devices(report)
        yield _cards(report)
    yield from _made_up(report)
    yield from _calls(report)
    where = f" on {report['hardware']}, with torch {report['torch']}" if report["torch"] else ""
    footer = f"The program {wording.ending(report)}{where}. uncuda {report['uncuda']}"
    yield f'<p class="faint"><br>{escape(footer)}</p>'


def render(report: Json) -> str:
    program = shlex.join(report["program"])
    style = Path(__file__).with_suffix(".css").read_text(encoding="utf-8")
    return "\n".join(
        [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width">',
            f"<title>uncuda report: {escape(program)}</title><style>{style}</style>",
            *_body(report, program),
            "</html>",
        ]
    )
