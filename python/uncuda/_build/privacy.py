"""What is in the cache gets loaded, so only its owner may write there."""

from __future__ import annotations

import os
import stat
from pathlib import Path

from uncuda.exceptions import SecurityError


def _is_private_group(group_id: int) -> bool:
    """Many systems give each user a group of their own, and a umask of 002."""
    import grp
    import pwd

    try:
        user, group = pwd.getpwuid(os.geteuid()), grp.getgrgid(group_id)
    except KeyError:
        return False
    return group.gr_name == user.pw_name and set(group.gr_mem) <= {user.pw_name}


def check_private(path: Path, is_ancestor: bool = False) -> None:
    status = path.stat()
    # Others cannot replace what is ours in a sticky folder, such as /tmp.
    protected = is_ancestor and status.st_mode & stat.S_ISVTX
    shared = status.st_mode & stat.S_IWOTH or (
        status.st_mode & stat.S_IWGRP and (not is_ancestor or not _is_private_group(status.st_gid))
    )
    if status.st_uid not in (0, os.geteuid()):
        problem = "belongs to another user"
    elif shared and not protected:
        problem = "can be written to by other users"
    else:
        return
    raise SecurityError(
        f"{path} {problem}, so code from uncuda's cache will not be loaded; "
        "fix that (chmod go-w), or set UNCUDA_CACHE_DIR to a folder of your own"
    )


def make_private(folder: Path) -> None:
    """Make the folder if need be, and check it and its ancestors."""
    for parent in reversed(folder.parents):
        if not parent.is_dir():
            parent.mkdir(mode=0o700, exist_ok=True)
        check_private(parent, is_ancestor=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    check_private(folder)
