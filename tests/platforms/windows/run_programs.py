"""Runs programs one after another, and prints each one's traceback, or null, as JSON.

Windows cannot fork, and importing torch for each would take most of the tests' time.
"""

import _winapi
import contextlib
import json
import runpy
import sys
import traceback
import warnings
from pathlib import Path

import torch


def failure_of(program):
    sys.argv = [program]
    try:
        runpy.run_path(program, run_name="__main__")
    except BaseException:
        return traceback.format_exc()
    finally:
        torch.set_default_device(None)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            torch.set_default_tensor_type(torch.FloatTensor)
        if torch.distributed.is_initialized():
            torch.distributed.destroy_process_group()
    return None


with contextlib.redirect_stdout(sys.stderr):
    failures = {Path(program).stem: failure_of(program) for program in sys.argv[1:]}
print(json.dumps(failures), flush=True)
# Under wine, a process that has used torch's profiler hangs as it exits, even without uncuda.
_winapi.TerminateProcess(_winapi.GetCurrentProcess(), 0)
