"""A progress bar on stderr."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator


@contextlib.contextmanager
def progress_bar(
    description: str, total: int, unit: str, shown: bool = True
) -> Iterator[Callable[[int], object]]:
    """Yields the function that adds finished units; adding 0 moves the clock on.

    The bar appears only on a terminal, after half a second, and is erased at the end.
    """
    if not (shown and sys.stderr is not None and sys.stderr.isatty()):
        yield lambda count: None
        return
    from tqdm import tqdm

    # A thread of tqdm's would outlive the bar, and the program may go on to fork.
    threadless = type("tqdm", (tqdm,), {"monitor_interval": 0})
    layout = "uncuda: {desc} {bar} {n}/{total} {unit}, {elapsed}"
    with threadless(
        desc=description,
        total=total,
        unit=unit,
        bar_format=layout,
        leave=False,
        delay=0.5,
        miniters=0,
    ) as bar:
        yield bar.update
