"""A report as one HTML page, with no scripts and nothing to fetch."""

from __future__ import annotations

import math
import shlex
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from .summary import VERDICTS, ending, in_units, no_memory_figures, peak_of

_STYLE = """
:root { color-scheme: light dark; --line: #8884; --used: #2a78d6; --cached: #2a78d633 }
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
h1 { font-size: 1.4rem; overflow-wrap: anywhere } h2 { font-size: 1.1rem; margin-top: 2rem }
table { border-collapse: collapse; width: 100% }
th, td { text-align: left; padding: .25rem .6rem; border-bottom: 1px solid var(--line) }
.number { text-align: right; white-space: nowrap; font-variant-numeric: tabular-nums }
code { font-size: .9em; overflow-wrap: anywhere }
td code { display: inline-block; min-width: 12em }
svg { width: 100% } svg text { font-size: 12px; fill: currentColor } line { stroke: var(--line) }
.reserved { fill: var(--cached) } .allocated { fill: var(--used) }
.yes { color: #1a8a3c } .no { color: #d03b3b } .tight, .unknown { color: #b07400 }
.note { opacity: .75; font-size: .9em }
"""
_WIDTH, _HEIGHT, _LEFT, _TOP = 820, 200, 80, 30


def _cell(text: object, style: str = "") -> str:
    if style == "code":
        return f"<td><code>{escape(str(text))}</code></td>"
    return f'<td class="{style}">{escape(str(text))}</td>'


def _table(headings: Sequence[str], rows: Iterable[Sequence[str]], number_column: int) -> str:
    head = "".join(
        f'<th class="{"number" * (at == number_column)}">{heading}</th>'
        for at, heading in enumerate(headings)
    )
    body = "\n".join(f"<tr>{''.join(row)}</tr>" for row in rows)
    return f"<table><tr>{head}</tr>{body}</table>"


def _plot(timeline: Sequence[Sequence[float]]) -> str:
    interval = timeline[1][0] if len(timeline) > 1 else 1e-6
    duration = interval * len(timeline)
    highest = max(1, *(reserved for _, _, reserved in timeline))
    step = 2 ** math.ceil(math.log2(highest / 5))
    ceiling = step * math.ceil(highest / step)

    def x(seconds: float) -> str:
        return f"{_LEFT + _WIDTH * seconds / duration:.1f}"

    def y(size: float) -> str:
        return f"{_TOP + _HEIGHT * (1 - size / ceiling):.1f}"

    parts = []
    for tick in range(round(ceiling / step) + 1):
        level = y(tick * step)
        parts.append(f'<line x1="{x(0)}" x2="{x(duration)}" y1="{level}" y2="{level}"/>')
        label = in_units(tick * step)
        parts.append(f'<text x="{_LEFT - 8}" y="{level}" dy="4" text-anchor="end">{label}</text>')
    for tick in range(5):
        at = duration * tick / 4
        parts.append(f'<text x="{x(at)}" y="{y(0)}" dy="18" text-anchor="middle">{at:.3g} s</text>')
    for column, name in ((2, "reserved"), (1, "allocated")):
        steps = "".join(f"V{y(row[column])}H{x(row[0] + interval)}" for row in timeline)
        parts.append(f'<path class="{name}" d="M{x(0)} {y(0)}{steps}V{y(0)}Z"/>')
        left = _LEFT + 100 * (column - 1)
        parts.append(f'<rect class="{name}" x="{left}" y="4" width="12" height="12"/>')
        parts.append(f'<text x="{left + 17}" y="14">{name}</text>')
    box = f"0 0 {_LEFT + _WIDTH + 30} {_TOP + _HEIGHT + 26}"
    return f'<svg viewBox="{box}" role="img" aria-label="Memory over time">{"".join(parts)}</svg>'


def _device_section(device: dict[str, Any]) -> str:
    parts = [f"<h2>cuda:{device['index']} in process {device['pid']}</h2>"]
    parts.append(f"<p>Memory: {peak_of(device)}.</p>")
    if device["timeline"]:
        parts.append(_plot(device["timeline"]))
    rows = [
        (
            _cell(in_units(line["bytes"]), "number"),
            _cell(f"{line['file']}:{line['line']}" if line["file"] else "elsewhere", "code"),
            _cell(line["source"], "code"),
        )
        for line in device["lines_at_peak"]
    ]
    if rows:
        parts.append(_table(("Held at the peak", "Allocated at", "Source"), rows, 0))
    return "\n".join(parts)


def _cards_section(profiles: list[dict[str, Any]]) -> str:
    rows = [
        (
            _cell(card["name"]),
            _cell(card["gpu"], "code"),
            _cell(in_units(card["memory_bytes"]), "number"),
            _cell(VERDICTS[card["fits"]], card["fits"]),
        )
        for card in profiles
    ]
    return (
        f"<h2>Which cards it fits</h2>{_table(('Card', 'Profile', 'Memory', 'Verdict'), rows, 2)}"
        "<p class=\"note\">The driver's context and cuDNN's workspaces are not counted, and "
        "neither are other processes on the same card, so leave some room.</p>"
    )


def render(report: dict[str, Any]) -> str:
    program = escape(shlex.join(report["program"]))
    where = f" on {report['hardware']}, with torch {report['torch']}" if report["torch"] else ""
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width">',
        f"<title>uncuda report: {program}</title><style>{_STYLE}</style>",
        f"<h1><code>{program}</code></h1><p>The program {escape(ending(report) + where)}.</p>",
        *map(_device_section, report["devices"]),
    ]
    if report["devices"]:
        parts.append(_cards_section(report["profiles"]))
    else:
        parts.append(f"<p>Note: {no_memory_figures(report)}.</p>")
    if report["cpu_fallbacks"]:
        rows = [[_cell(name, "code")] for name in report["cpu_fallbacks"]]
        parts.append(f"<h2>Run on the CPU by the adapter</h2>{_table(['Operator'], rows, -1)}")
    calls = [
        (_cell(call["name"], "code"), _cell(call["count"], "number"), _cell(call["outcome"]))
        for call in report["calls"]
    ]
    parts.append(f"<h2>CUDA calls</h2>{_table(('Call', 'Times', 'Outcome'), calls, 1)}")
    parts.append(f'<p class="note">uncuda {report["uncuda"]}</p></html>')
    return "\n".join(parts)
