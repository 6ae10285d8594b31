"""Memory by optimizer step. The labels are HTML, so that they keep their size on any screen."""

from __future__ import annotations

import math
from collections.abc import Iterator
from html import escape

from .wording import Json, in_units

_WIDTH = 1000
# The shares of the width that the set-up, and what follows the last step, take at least.
_SET_UP, _AFTER = 0.1, 0.1
# A limit that is further above the peak would flatten the chart.
_FURTHEST_LIMIT = 4
_MOST_STEPS_NAMED = 6


class _Axis:
    """The set-up runs from 0 to 1, and step N from N to N + 1."""

    def __init__(self, device: Json) -> None:
        rows, self.steps = device["by_step"], device["steps"]
        last = [row[1] for row in rows if row[0] >= self.steps + 1]
        # Releasing everything at the exit is not worth a part of the chart.
        self.goes_on = bool(last) and (not self.steps or last != sorted(last, reverse=True))
        self.end = self.steps + 1 + self.goes_on
        self.set_up = _SET_UP if self.end > 1 else 1.0
        self.after = max((1 - self.set_up) / (self.steps + 1), _AFTER) if self.goes_on else 0.0

    def share(self, at: float) -> float:
        if at <= 1:
            return at * self.set_up
        if at >= self.steps + 1:
            return float(1 - self.after * (self.end - at))
        return float(self.set_up + (1 - self.set_up - self.after) * (at - 1) / self.steps)

    def labels(self) -> Iterator[tuple[int, str]]:
        """Each with the start of the stretch that it names."""
        yield 0, "set-up"
        scale = 10 ** math.floor(math.log10(max(1, self.steps / _MOST_STEPS_NAMED)))
        stride = next(
            n * scale for n in (1, 2, 5, 10) if self.steps <= n * scale * _MOST_STEPS_NAMED
        )
        for step in range(stride, self.steps + 1, stride):
            if stride == 1 or self.share(step) < 0.94 - self.after:
                yield step, f"step {step}" if step == stride else str(step)
        if self.goes_on:
            yield self.steps + 1, "after" if self.steps else "the run, by allocations"


def _rule(kind: str, side: str, percent: float, label: str) -> str:
    return f'<i class="{kind}" style="{side}:{percent:.1f}%"><small>{label}</small></i>'


def draw(device: Json, limit: int | None, limit_name: str) -> str:
    axis = _Axis(device)
    rows = [row for row in device["by_step"] if row[0] < axis.end]
    highest = max(1, device["peak_reserved_bytes"], device["refused_demand_bytes"])
    is_to_scale = limit is not None and limit <= highest * _FURTHEST_LIMIT
    top = max(highest, limit) if limit is not None and is_to_scale else highest
    ceiling = top * (1.15 if is_to_scale or limit is None else 1.3)

    def height(size: float) -> float:
        return 100 * size / ceiling

    ends = [*(row[0] for row in rows[1:]), axis.end]
    parts = [f'<svg viewBox="0 0 {_WIDTH} 100" preserveAspectRatio="none">']
    for column, name in ((2, "cache"), (1, "allocated")):
        outline = "".join(
            f"V{100 - height(row[column]):.1f}H{_WIDTH * axis.share(end):.1f}"
            for row, end in zip(rows, ends, strict=False)
        )
        parts.append(f'<path class="{name}" d="M0 100{outline}V100Z"/>')
    parts.append("</svg>")
    tick = 2 ** max(0, math.ceil(math.log2(ceiling / 4)))
    for size in range(0, int(top) + 1, tick):
        label = in_units(size).replace(".0", "") if size else "0"
        parts.append(_rule("level", "bottom", height(size), label))
    parts += [_rule("step", "left", 100 * axis.share(at), label) for at, label in axis.labels()]
    if limit is not None:
        level = height(limit) if is_to_scale else 87
        label = f"{limit_name}: {in_units(limit)} usable{'' if is_to_scale else ' (not to scale)'}"
        parts.append(f'<i class="limit" style="bottom:{level:.1f}%"></i>')
        parts.append(f"<small>{escape(label)}</small>")
    return f'<div class="chart" role="img" aria-label="Memory by step">{"".join(parts)}</div>'
