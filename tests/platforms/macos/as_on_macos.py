"""Runs a command of uncuda's with macOS's compiler flags, torch and libraries in place of ours."""

import sys
from pathlib import Path

import torch

from uncuda._build import against_torch, systems
from uncuda._cuda_source import compiler, driver, extension, toolkit

ROOT = Path(__file__).parents[3]

systems.HERE = systems._MACOS
compiler.LIBRARIES = ROOT / "build/macos/installed/lib"
systems.ENGINE = compiler.LIBRARIES / "libuncuda_kernels.dylib"
torch.__file__ = str(ROOT / ".venv/macos/site/torch/__init__.py")
# lld cannot join two of macOS's objects into one, as Apple's linker can.
extension.connect = lambda source, compiled: None

command, *words = sys.argv[1:]
if command == "nvcc":
    sys.exit(driver.main(words))
if command == "toolkit":
    print(toolkit.home())
else:
    against_torch.compile_library(command, Path(words[0]))
