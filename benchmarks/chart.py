"""Draw the chart in docs/reference/performance.md.

uncuda bench models --json | python benchmarks/chart.py > docs/reference/models.svg
"""

import json
import sys
from html import escape
from typing import Any

LEFT, WIDTH, TOP, ROW = 230, 440, 40, 36
SERIES = (("baseline_us", "ported by hand", "#a8a8a8"), ("uncuda_us", "uncuda", "#2a78d6"))


def text(x: float, y: float, words: str, anchor: str = "start") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}">{escape(words)}</text>'


def bar(x: float, y: float, length: float, colour: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{length:.1f}" height="13" fill="{colour}"/>'


def draw(rows: list[dict[str, Any]]) -> str:
    longest = max(row[key] for row in rows for key, _, _ in SERIES)
    parts = ['<rect width="100%" height="100%" fill="white"/>']
    for at, (_, name, colour) in enumerate(SERIES):
        parts += [bar(LEFT + 150 * at, 10, 13, colour), text(LEFT + 150 * at + 18, 21, name)]
    for index, row in enumerate(rows):
        top = TOP + index * ROW
        parts.append(text(LEFT - 8, top + 18, row["operation"], "end"))
        for at, (key, _, colour) in enumerate(SERIES):
            length, y = WIDTH * row[key] / longest, top + 14 * at
            label = f"{row[key] / 1000:.0f} ms"
            parts += [bar(LEFT, y, length, colour), text(LEFT + length + 5, y + 11, label)]
    size = f'width="{LEFT + WIDTH + 70}" height="{TOP + ROW * len(rows)}"'
    font = 'font-family="sans-serif" font-size="12"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size} {font}>', *parts, "</svg>"])


if __name__ == "__main__":
    print(draw(json.load(sys.stdin)["results"]))
