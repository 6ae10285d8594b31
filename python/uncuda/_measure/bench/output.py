"""A benchmark's results as a table and as CSV."""

from __future__ import annotations

import csv
import io
from typing import Any

_EXTRAS = {
    "function_mode_ratio": "TorchFunctionMode {0[median]:.2f}x",
    "float32_ratio": "{0[median]:.2f}x our float32",
    "peak_memory_ratio": "peak memory {0:.2f}x",
    "gb_per_s": "{0:.1f} GB/s",
    "added_ms": "adds {0:.0f} ms",
}


def _duration(microseconds: float) -> str:
    for unit, scale in (("s", 1e6), ("ms", 1e3)):
        if microseconds >= scale:
            return f"{microseconds / scale:.2f} {unit}"
    return f"{microseconds:.2f} us"


def table(report: dict[str, Any]) -> str:
    lines = [", ".join(f"{name}: {value}" for name, value in report["system"].items())]
    lines.append(f"{'':<36}{'hand port':>11}{'uncuda':>11}  time ratio (quartiles)")
    for row in report["results"]:
        ratio = "{median:#.3g}x ({lower_quartile:#.3g}-{upper_quartile:#.3g})".format(
            **row["ratio"]
        )
        extras = ", ".join(text.format(row[key]) for key, text in _EXTRAS.items() if key in row)
        times = f"{_duration(row['baseline_us']):>11}{_duration(row['uncuda_us']):>11}"
        lines.append(f"{row['operation']:<36}{times}  {ratio:<26}{extras}".rstrip())
    return "\n".join(lines)


def as_csv(report: dict[str, Any]) -> str:
    """The comment lines and the first five columns are cuda-morph's."""
    text = io.StringIO()
    text.writelines(f"# {name}: {value}\n" for name, value in report["system"].items())
    writer = csv.writer(text, lineterminator="\n")
    columns = ["operation", "device", "per_call_us", "calls_per_sec", "iterations"]
    writer.writerow(
        [*columns, "baseline_us", "ratio", "ratio_lower_quartile", "ratio_upper_quartile"]
    )
    for row in report["results"]:
        ours = [row["uncuda_us"], 1e6 / row["uncuda_us"], row["samples"][1]]
        numbers = [*ours, row["baseline_us"], *row["ratio"].values()]
        writer.writerow(
            [row["operation"], report["system"]["device"], *(f"{n:.6g}" for n in numbers)]
        )
    return text.getvalue()
