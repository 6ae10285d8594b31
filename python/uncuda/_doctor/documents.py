"""Reads the JSON files that users hand us, as they really save them."""

from __future__ import annotations

import json
import math
import os
from typing import Any

from uncuda._base.text import decode
from uncuda.exceptions import ValidationError

MAX_DEPTH = 32


def _number(text: str) -> float:
    if not math.isfinite(float(text)):
        raise ValueError(f"{text[:20]} is not a finite number")
    return int(text) if text.lstrip("-").isdecimal() else float(text)


def check_depth(value: Any) -> None:
    level = [value]
    for _ in range(MAX_DEPTH):
        nested = {id(item): item for item in level if isinstance(item, dict | list | tuple)}
        level = [
            child
            for item in nested.values()
            for child in (item.values() if isinstance(item, dict) else item)
        ]
    if level:
        raise ValidationError(f"it is nested more than {MAX_DEPTH} deep")


def _decode(content: bytes) -> str:
    encoding = json.detect_encoding(content)
    # Windows editors' "ANSI" passes for UTF-8. In the others, a file may be cut inside a character.
    return decode(content)[0] if encoding == "utf-8" else content.decode(encoding, "replace")


def _parse(text: str) -> Any:
    if not text.strip():
        raise ValueError("it is empty")
    if text.lstrip()[:9].lower() in ("<!doctype", "<html lan"):
        raise ValueError("it is HTML, not JSON")
    try:
        value = json.loads(text, parse_int=_number, parse_float=_number, parse_constant=_number)
    except RecursionError:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep") from None
    except json.JSONDecodeError as error:
        is_cut = text.lstrip().startswith("{") and text.count("{") > text.count("}")
        fault = "it is cut short" if is_cut else "it is not valid JSON"
        raise ValueError(f"{fault} (line {error.lineno}: {error.msg})") from None
    check_depth(value)
    return value


def read_json(path: str | os.PathLike[str], limit_mib: int) -> Any:
    try:
        with open(path, "rb") as file:
            content = file.read((limit_mib << 20) + 1)
        if len(content) > limit_mib << 20:
            raise ValueError(f"it is larger than {limit_mib} MiB")
        return _parse(_decode(content))
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", None) or error
        raise ValidationError(f"cannot read {os.fspath(path)}: {reason}") from None
