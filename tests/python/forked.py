"""Runs programs in forks of one process, which imports torch once. Prints each one's stderr."""

import gc
import json
import os
import runpy
import sys
import tempfile
import traceback

import torch._dynamo  # noqa: F401


def run(path):
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as log:
        if (child := os.fork()) == 0:
            os.chdir(folder)
            os.dup2(log.fileno(), 2)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
            sys.argv = [path]
            try:
                runpy.run_path(path, run_name="__main__")
            except BaseException:
                traceback.print_exc()
                os._exit(1)
            os._exit(0)
        status = os.waitpid(child, 0)[1]
        log.seek(0)
        return None if status == 0 else f"status {status}: {log.read()}"


if __name__ == "__main__":
    if any(os.path.basename(path).startswith("hf_") for path in sys.argv[1:]):
        from transformers import Trainer, pipeline  # noqa: F401
    # Or each fork would search all that for garbage, and so copy it.
    gc.freeze()
    print(json.dumps({os.path.basename(path)[:-3]: run(path) for path in sys.argv[1:]}))
