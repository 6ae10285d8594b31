"""A folder that serves as CUDA_HOME."""

from __future__ import annotations

import hashlib
import os
import shlex
import sys
import tempfile
from pathlib import Path

from uncuda._base import paths
from uncuda._build import cache


def home() -> Path:
    """Made in the cache, once for each installation."""
    script = (
        "#!/bin/sh\n"
        "unset UNCUDA_AUTO_ACTIVATE ASCEND_COMPAT_AUTO_ACTIVATE\n"
        f'exec {shlex.quote(sys.executable)} -m {__package__} "$@"\n'
    )
    key = hashlib.sha256(os.fsencode(f"{script}{paths.INCLUDE}")).hexdigest()[:20]
    folder = cache.folder() / f"toolkit-{key}"
    if not folder.is_dir():
        with tempfile.TemporaryDirectory(dir=folder.parent) as work:
            made = Path(work, "toolkit")
            (made / "bin").mkdir(parents=True)
            (made / "bin/nvcc").write_bytes(os.fsencode(script))
            (made / "bin/nvcc").chmod(0o755)
            (made / "include").symlink_to(paths.INCLUDE / "uncuda/cuda")
            (made / "lib64").symlink_to(paths.LIBRARIES)
            try:
                made.rename(folder)
            except OSError:
                # Another process may have been first.
                if not folder.is_dir():
                    raise
    return folder
