"""Downloads of weights, from the Hugging Face Hub and by `torch.hub`.

The stand-ins are in the scratch folder, and never in a cache.
"""

from __future__ import annotations

import contextlib
import os
import sys
import urllib.parse
import zipfile
from collections.abc import Callable
from typing import Any

from uncuda._base import notes
from uncuda._base.journal import Journal

from .. import patching
from ..disk import keeping, kinds, scratch, view
from . import remote, uploads

Original = Callable[..., Any]

_FILES = "huggingface_hub.file_download"
_OTHER_FORMAT = "it is neither safetensors nor a file of torch.save"
_OBSTACLES = (OSError, ValueError, zipfile.BadZipFile)


def _folder(repository: str, *parts: str) -> str:
    return os.path.join(scratch.folder, "hub", repository.replace("/", "--"), *parts)


def _by_revision(repository: str, revision: Any, filename: str) -> str:
    name = urllib.parse.quote(getattr(revision, "resolved", revision) or "main", safe="")
    return _folder(repository, f"at-{name}", filename)


def _link(target: str, path: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with contextlib.suppress(FileExistsError):
        os.symlink(target, path)


def _can_do_without() -> bool:
    """A snapshot has other formats too, and transformers has a configuration."""
    callers = ("_inner_hf_hub_download", "_get_resolved_checkpoint_files")
    frame: Any = sys._getframe()
    while frame and frame.f_code.co_name not in callers:
        frame = frame.f_back
    return frame is not None


def _stand_in(given: dict[str, Any], filename: str) -> str | None:
    """None if the file is to be had in the usual way, or the usual error is to be raised."""
    files, repository, revision = sys.modules[_FILES], given["repo_id"], given.get("revision")
    local = given.get("local_dir")
    with scratch.unwatched():
        if local and os.path.exists(there := os.path.join(local, filename)):
            return there
    if os.path.exists(path := _by_revision(repository, revision, filename)):
        return path
    cached = files.try_to_load_from_cache(repository, filename, given.get("cache_dir"), revision)
    if isinstance(cached, str):
        return cached
    if given.get("local_files_only"):
        return None
    url = files.hf_hub_url(repository, filename, revision=revision, endpoint=given.get("endpoint"))
    asking = {key: given[key] for key in ("token", "headers") if given.get(key) is not None}
    errors = sys.modules["huggingface_hub.errors"]
    try:
        about = files.get_hf_file_metadata(url, **asking)
    except errors.HfHubHTTPError:
        raise
    except Exception as error:
        raise errors.LocalEntryNotFoundError(f"{url} cannot be reached: {error}") from error
    is_settings = not filename.endswith(".safetensors") and "model" not in filename
    if is_settings and (about.size or 0) < remote.SMALLEST_SPARED:
        return None
    is_same_host = urllib.parse.urlsplit(url)[:2] == urllib.parse.urlsplit(about.location)[:2]
    headers = files.build_hf_headers(**asking) if is_same_host else {}
    try:
        is_made = remote.write_stand_in(
            remote.RemoteFile(about.location, headers, about.size), path
        )
        obstacle: object = _OTHER_FORMAT
    except _OBSTACLES as error:
        is_made, obstacle = False, error
    if is_made:
        with scratch.unwatched():
            _link(path, _by_revision(repository, about.commit_hash, filename))
        notes.warn(f"The weights of {repository} were not fetched, only their names and shapes.")
        return path
    if _can_do_without():
        notes.warn(f"{filename} of {repository} was not fetched: {obstacle}.")
        return path
    remote.allow_download(f"{filename} of {repository}", about.size or 0, obstacle)
    return None


def _download(original: Original, *args: Any, **kwargs: Any) -> Any:
    given = patching.arguments(original, args, kwargs)
    filename = "/".join(filter(None, (given.get("subfolder"), given.get("filename"))))
    is_weights = (
        filename.endswith(kinds.MODELS)
        and given.get("repo_type") in (None, "model")
        and not (given.get("dry_run") or os.path.isabs(filename) or ".." in filename.split("/"))
    )
    if is_weights and (path := _stand_in(given, filename)):
        if not given.get("local_dir") or not os.path.exists(path):
            return path
        with scratch.unwatched():
            wanted = os.path.join(view.real(given["local_dir"]), filename)
            if not os.path.exists(wanted):
                _link(path, keeping.new_shadow(wanted))
        return wanted
    with uploads.as_if_created(given.get("repo_id")):
        return original(*args, **kwargs)


def _look_in_cache(original: Original, *args: Any, **kwargs: Any) -> Any:
    """transformers looks there for what it has just downloaded."""
    found, given = original(*args, **kwargs), patching.arguments(original, args, kwargs)
    path = _by_revision(given["repo_id"], given.get("revision"), given["filename"])
    return path if found is None and os.path.isfile(path) else found


def _download_snapshot(original: Original, *args: Any, **kwargs: Any) -> Any:
    snapshot, given = original(*args, **kwargs), patching.arguments(original, args, kwargs)
    if given.get("local_dir") or given.get("dry_run"):
        return snapshot
    ours = _by_revision(given["repo_id"], os.path.basename(snapshot), "")
    if not os.path.isdir(ours):
        return snapshot
    with scratch.unwatched():
        for parent, _, names in os.walk(snapshot):
            for path in (os.path.join(parent, name) for name in names):
                _link(path, os.path.join(ours, os.path.relpath(path, snapshot)))
        by_name = _by_revision(given["repo_id"], given.get("revision"), "")
        for parent, _, names in os.walk(ours):
            for path in (os.path.join(parent, name) for name in names):
                _link(path, os.path.join(by_name, os.path.relpath(path, ours)))
    return ours.rstrip(os.sep)


def _load_from_url(original: Original, *args: Any, **kwargs: Any) -> Any:
    given = patching.arguments(original, args, kwargs)
    url = given["url"]
    name = given.get("file_name") or os.path.basename(urllib.parse.urlsplit(url).path)
    cache = given.get("model_dir") or os.path.join(
        sys.modules["torch.hub"].get_dir(), "checkpoints"
    )
    if os.path.exists(os.path.join(cache, name)) or not url.startswith(("http:", "https:")):
        return original(*args, **kwargs)
    file, path = remote.RemoteFile(url, {}), scratch.new_file(os.path.basename(name))
    obstacle: object = _OTHER_FORMAT
    try:
        if remote.write_stand_in(file, path):
            notes.warn(f"The weights at {url} were not fetched, only their names and shapes.")
            folder, name = os.path.split(path)
            return original(**{**given, "model_dir": folder, "file_name": name})
    except _OBSTACLES as error:
        obstacle = error
    remote.allow_download(url, file.size, obstacle)
    return original(*args, **kwargs)


def install(journal: Journal) -> None:
    handlers: dict[str, patching.Handler] = {
        f"{_FILES}:hf_hub_download": _download,
        f"{_FILES}:try_to_load_from_cache": _look_in_cache,
        "huggingface_hub._snapshot_download:snapshot_download": _download_snapshot,
        "torch.hub:load_state_dict_from_url": _load_from_url,
    }
    for address, handler in handlers.items():
        patching.intercept(journal, address, handler)
