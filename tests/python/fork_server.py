"""Runs programs in forks of one process, which imports torch once. See `support.forked`.

Each line of stdin is a request in JSON, and is answered by a line of stdout.
"""

import gc
import json
import os
import runpy
import signal
import sys
import tempfile
import traceback
from pathlib import Path

import torch
import torch._dynamo


def run_here(words, folder, variables, time_limit_s):
    signal.alarm(time_limit_s)
    torch.seed()
    os.chdir(folder)
    os.environ.update(variables)
    sys.argv, sys.path[0] = words, os.path.dirname(words[0])
    try:
        runpy.run_path(words[0], run_name="__main__")
    except SystemExit as request:
        return int(bool(request.code))
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def start(logs, *program):
    if (child := os.fork()) == 0:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for descriptor, log in enumerate(logs, 1):
            os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
        status = run_here(*program)
        sys.stdout.flush()
        os._exit(status)
    return child


def wait_for(children):
    """The first to fail ends the others, which may be waiting for it."""
    failure = 0
    while children:
        child, status = os.wait()
        children.discard(child)
        if status and not failure:
            failure = os.waitstatus_to_exitcode(status)
            for other in children:
                os.kill(other, signal.SIGKILL)
    return failure


def serve(words, cwd, processes, time_limit_s):
    with tempfile.TemporaryDirectory() as logs, tempfile.TemporaryDirectory() as scratch:
        paths = [Path(logs, "stdout"), Path(logs, "stderr")]
        children = {start(paths, words, cwd or scratch, own, time_limit_s) for own in processes}
        return [wait_for(children), *(path.read_text() for path in paths)]


if __name__ == "__main__":
    for line in sys.stdin:
        request = json.loads(line)
        scripts = [Path(word) for word in request["words"] if word.endswith(".py")]
        if any("transformers" in path.read_text() for path in scripts if path.is_file()):
            from transformers import Trainer, pipeline  # noqa: F401
        # Or each fork would search all that for garbage, and so copy it.
        gc.freeze()
        print(json.dumps(serve(**request)), flush=True)
