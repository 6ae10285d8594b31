"""Uploads, none of which is made. The caller is told that all went well."""

from __future__ import annotations

import concurrent.futures
import contextlib
import functools
import io
import sys
from collections.abc import Callable, Iterator
from typing import Any

from uncuda._base.journal import Journal

from .. import patching
from ..disk import keeping, kinds

Original = Callable[..., Any]

_API = "huggingface_hub.hf_api"
_COMMITS = ("create_commit", "upload_file", "upload_folder", "delete_file", "delete_folder")
_OTHER_CHANGES = (
    *("preupload_lfs_files", "upload_large_folder", "super_squash_history", "delete_repo"),
    *("create_branch", "delete_branch", "create_tag", "delete_tag", "update_repo_settings"),
    *("batch_bucket_files", "sync_bucket"),
)
_ARTIFACTS = {
    "wandb.sdk.wandb_run:Run": ("log_artifact", "log_model", "link_artifact", "link_model", "save"),
    "mlflow.tracking.client:MlflowClient": (
        *("log_artifact", "log_artifacts", "log_model_artifact", "log_model_artifacts"),
    ),
}
# The last two write through another store.
_ON_THIS_MACHINE = {"file", "local", "memory", "dir", "zip"}
#: The methods of fsspec that change a store, and the place of the path among their arguments.
_STORE_CHANGES = {
    "pipe": 0,
    "pipe_file": 0,
    "put": 1,
    "put_file": 1,
    "rm": 0,
    "rm_file": 0,
    "mv": 1,
}
_NOBODY = "uncuda-no-compute"

_never_created: set[str] = set()


def _url(given: dict[str, Any]) -> str:
    kind, name = given.get("repo_type"), given["repo_id"]
    prefix = f"{kind}s/" if kind in ("dataset", "space") else ""
    return f"{given['self'].endpoint}/{prefix}{name if '/' in name else f'{_NOBODY}/{name}'}"


def _withhold(answer: Any, original: Original, *args: Any, **kwargs: Any) -> Any:
    given = patching.arguments(original, args, kwargs)
    name = given.get("repo_id") or given.get("bucket_id") or "the Hugging Face Hub"
    keeping.tell("upload", name.removeprefix(f"{_NOBODY}/"))
    result = answer and answer(given)
    if not given.get("run_as_future"):
        return result
    future: concurrent.futures.Future[Any] = concurrent.futures.Future()
    future.set_result(result)
    return future


def _repository(given: dict[str, Any]) -> Any:
    url = sys.modules[_API].RepoUrl(_url(given), endpoint=given["self"].endpoint)
    _never_created.add(url.repo_id)
    return url


def _commit(given: dict[str, Any]) -> Any:
    identity, message = "0" * 40, given.get("commit_message") or ""
    kind, url = sys.modules[_API].CommitInfo, f"{_url(given)}/commit/{identity}"
    where = {"_endpoint": given["self"].endpoint} if hasattr(kind, "_endpoint") else {}
    return kind(
        commit_url=url, commit_message=message, commit_description="", oid=identity, **where
    )


@contextlib.contextmanager
def as_if_created(repository: Any) -> Iterator[None]:
    """A library reads the model card of the repository that it takes to have created."""
    errors = sys.modules["huggingface_hub.errors"]
    try:
        yield
    except OSError as error:
        if repository not in _never_created:
            raise
        raise errors.LocalEntryNotFoundError(f"{repository} was not created") from error


def _keep_artifact(service: str, original: Original, *args: Any, **kwargs: Any) -> Any:
    keeping.tell("upload", service)
    return patching.arguments(original, args, kwargs).get("artifact_or_path")


def _guard_store(original: Original, *args: Any, **kwargs: Any) -> Any:
    """fsspec's stores, such as S3, to which Lightning and torch write checkpoints directly."""
    store = original(*args, **kwargs)
    protocols = {store.protocol} if isinstance(store.protocol, str) else set(store.protocol)
    if protocols & _ON_THIS_MACHINE or "_uncuda_guarded" in vars(store):
        return store

    def is_withheld(paths: Any, *, is_tree: bool = False) -> bool:
        paths = [str(path) for path in (paths if isinstance(paths, (list, dict)) else [paths])]
        is_checkpoint = _is_guarding and any(
            is_tree or not (kinds.is_plain(path) or kinds.is_data(path)) for path in paths
        )
        if is_checkpoint:
            keeping.tell("upload", store.unstrip_protocol(paths[0]))
        return bool(is_checkpoint)

    def change(method: Original, place: int, *args: Any, **kwargs: Any) -> Any:
        given = list(patching.arguments(method, args, kwargs).values())
        is_tree = bool(kwargs.get("recursive"))
        return None if is_withheld(given[place], is_tree=is_tree) else method(*args, **kwargs)

    def open_file(method: Original, path: Any, mode: str = "rb", *args: Any, **kwargs: Any) -> Any:
        if "r" in mode or not is_withheld(path):
            return method(path, mode, *args, **kwargs)
        return io.BytesIO() if "b" in mode else io.StringIO()

    for name, place in _STORE_CHANGES.items():
        setattr(store, name, functools.partial(change, getattr(store, name), place))
    store.open = functools.partial(open_file, store.open)
    store._uncuda_guarded = True
    return store


# fsspec keeps its stores, which so outlive an activation.
_is_guarding: list[bool] = []


def install(journal: Journal) -> None:
    _is_guarding.append(True)
    journal.on_undo(_is_guarding.clear)
    journal.on_undo(_never_created.clear)
    answers = {
        "create_repo": _repository,
        **dict.fromkeys(_COMMITS, _commit),
        **dict.fromkeys(_OTHER_CHANGES),
    }
    for name, answer in answers.items():
        patching.intercept(journal, f"{_API}:HfApi.{name}", functools.partial(_withhold, answer))
    for owner, names in _ARTIFACTS.items():
        handler = functools.partial(_keep_artifact, owner.partition(".")[0])
        for name in names:
            patching.intercept(journal, f"{owner}.{name}", handler)
    patching.intercept(journal, "fsspec.spec:_Cached.__call__", _guard_store)
