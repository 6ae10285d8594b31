"""Requirements in TOML files and setup.cfg: where they stand, and on which line."""

from __future__ import annotations

import functools
import itertools
import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from ..scan.code import Unreadable
from .report import Problem
from .specifiers import Requirement, of_pip

_Path = tuple[str | int, ...]
#: By its path, with `*` for any key: whether what a list or table holds is optional.
_Places = dict[str, bool]

# Exclusions, constraints, overrides and sources ask for nothing, so they are not here.
_PIXI = {
    f"{owner}{target}{kind}dependencies": owner.startswith("feature") or bool(target)
    for owner in ("", "package.", "feature.*.")
    for target in ("", "target.*.")
    for kind in ("", "pypi-", "host-", "build-", "run-")
}
_HATCH = {
    "envs.*.dependencies": True,
    "envs.*.extra-dependencies": True,
    "build.dependencies": False,
    "build.hooks.*.dependencies": False,
    "build.targets.*.dependencies": False,
    "build.targets.*.hooks.*.dependencies": False,
}
_PYPROJECT = {
    "project.dependencies": False,
    "project.optional-dependencies.*": True,
    "dependency-groups.*": True,
    "build-system.requires": False,
    "tool.flit.metadata.requires": False,
    "tool.flit.metadata.requires-extra.*": True,
    "tool.pdm.dev-dependencies.*": True,
    "tool.poetry.dependencies": False,
    "tool.poetry.dev-dependencies": True,
    "tool.poetry.group.*.dependencies": True,
    "tool.rye.dev-dependencies": True,
    "tool.uv.dev-dependencies": True,
    "tool.uv.extra-build-dependencies.*": False,
    **{f"tool.hatch.{path}": optional for path, optional in _HATCH.items()},
    **{f"tool.pixi.{path}": optional for path, optional in _PIXI.items()},
}
_SETUP_CFG = {
    "metadata.requires_dist": False,
    "options.install_requires": False,
    "options.setup_requires": False,
    "options.tests_require": True,
    "options.extras_require.*": True,
}
# Any other table of a Pipfile is a category of packages.
_PIPFILE_SETTINGS = ("source", "requires", "scripts", "pipenv")
_CONDITIONS = ("optional", "markers", "platform", "python", "sys_platform", "platform_machine")
_WORD = re.compile(r"[\w-]+")
_TAG = re.compile(r"_uncuda_at_(\d+)")


def _load_toml(text: str) -> dict[str, Any]:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        raise Unreadable(f"not valid TOML: {error}", int(line[1]) if line else None) from None


def _load_cfg(text: str) -> dict[str, Any]:
    """`[a.b]` is nested as in TOML, and every value is a list of its lines."""
    import configparser

    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(text)
    except configparser.ParsingError as error:
        line = getattr(error, "lineno", None) or error.errors[0][0]
        raise Unreadable("not valid INI: expected `key = value` under a [section]", line) from None
    tables = {
        name: {key.replace("-", "_"): value.split("\n") for key, value in section.items()}
        for name, section in parser.items()
    }
    extras = tables.get("options.extras_require", {})
    return {**tables, "options": {**tables.get("options", {}), "extras_require": extras}}


def _at(value: Any, keys: Sequence[str], path: _Path = ()) -> Iterator[tuple[_Path, Any]]:
    if not keys:
        yield path, value
    elif isinstance(value, dict):
        for key in value if keys[0] == "*" else value.keys() & keys[:1]:
            yield from _at(value[key], keys[1:], (*path, key))


def _of_key(name: str, value: Any, optional: bool) -> Requirement:
    """`name = "version"`, a table of details, or a list of such tables."""
    choices = value if isinstance(value, list) else [value]
    optional |= all(isinstance(c, dict) and any(map(c.get, _CONDITIONS)) for c in choices)
    return Requirement(name, str(value), optional)


def _entries(
    document: Any, places: _Places, faults: list[str]
) -> Iterator[tuple[_Path, str, Requirement]]:
    """Each requirement, with its path and the text that it starts with."""
    for pattern, optional in places.items():
        for path, held in _at(document, pattern.split(".")):
            where = ".".join(map(str, path))
            if isinstance(held, dict):
                for name, value in held.items():
                    yield (*path, name), name, _of_key(name, value, optional)
                continue
            if not isinstance(held, list):
                faults.append(f"{where} must be a list of requirements")
                continue
            for index, text in enumerate(held):
                if isinstance(text, str) and (requirement := of_pip(text, optional)):
                    yield (*path, index), text, requirement
                # A table in a list includes another group.
                elif not isinstance(text, dict):
                    faults.append(f"{where} holds {text!r:.60}, which is no requirement")


def _tagged_offsets(value: Any, path: _Path = ()) -> Iterator[tuple[_Path, int]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            here = (*path, _TAG.sub("", key))
            yield from _tagged_offsets(key, here)
            yield from _tagged_offsets(inner, here)
    elif isinstance(value, list):
        for index, inner in enumerate(value):
            yield from _tagged_offsets(inner, (*path, index))
    elif isinstance(value, str) and (tag := _TAG.search(value)):
        yield path, int(tag[1])


def _offsets(text: str, load: Callable[[str], Any], starts: Sequence[str]) -> dict[_Path, int]:
    """Where keys and strings with these starts are written.

    The parsers keep no positions. So the first words get their offsets appended, wherever they
    stand, and the text is parsed again.
    """
    words = {word[0] for word in map(_WORD.search, starts) if word}
    tagged = _WORD.sub(lambda m: f"{m[0]}_uncuda_at_{m.start()}" if m[0] in words else m[0], text)
    return dict(reversed(list(_tagged_offsets(load(tagged)))))


def _find(
    text: str,
    load: Callable[[str], Any],
    places_in: Callable[[Any], _Places],
    problems: list[Problem],
) -> list[tuple[int, Requirement]]:
    document = load(text)
    faults: list[str] = []
    entries = _entries(document, places_in(document), faults)
    found = [(path, start, each) for path, start, each in entries if each.use()]
    problems += map(Problem, faults[:1])
    offsets = _offsets(text, load, [start for _, start, _ in found]) if found else {}
    return [(offsets.get(path, 0), requirement) for path, _, requirement in found]


def _toml_places(name: str, document: dict[str, Any]) -> _Places:
    if name == "pipfile":
        categories = itertools.filterfalse(_PIPFILE_SETTINGS.__contains__, document)
        return {category: category != "packages" for category in categories}
    return {"pixi.toml": _PIXI, "hatch.toml": _HATCH}.get(name, _PYPROJECT)


def in_toml(path: str, text: str, problems: list[Problem]) -> list[tuple[int, Requirement]]:
    return _find(
        text, _load_toml, functools.partial(_toml_places, os.path.basename(path).lower()), problems
    )


def in_setup_cfg(text: str, problems: list[Problem]) -> list[tuple[int, Requirement]]:
    return _find(text, _load_cfg, lambda document: _SETUP_CFG, problems)
