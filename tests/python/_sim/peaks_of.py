"""`peaks_of.py computed|skipped PROGRAM` prints the peaks of a program, run without its checks.

When it is skipped, nothing larger than one floating-point number is computed.
"""

import multiprocessing
import sys
from pathlib import Path

import torch

import uncuda
from uncuda._sim import install

# Any other way to start a DataLoader's workers would run this file again.
multiprocessing.set_start_method("fork")
mode, *sys.argv = sys.argv[1:]
uncuda.deactivate()
uncuda.activate(gpu="a100-80", no_compute=mode == "skipped", quiet=True)
library = install.load(quiet=True).library
library.call("compute_only_scalars", True)
torch.testing.assert_close = lambda *args, **kwargs: None
exec(
    compile(Path(sys.argv[0]).read_text(), sys.argv[0], "exec", optimize=1),
    vars(sys.modules["__main__"]),
)
print(*library.numbers("take_recent_use", 3))
