"""Turning users' bytes into text."""

from __future__ import annotations

# A wider choice misreads short files, and a multi-byte guess can swallow a quote or a backslash.
# Latin-1 takes any bytes, and gives the same ones back.
_LIKELY = ["utf_16", "utf_32", "cp1252", "latin_1"]


def decode(content: bytes, expected: str = "utf-8") -> tuple[str, str]:
    """The text and its encoding: the one that the file's format prescribes, if the bytes fit it."""
    try:
        return content.decode(expected), expected
    except UnicodeError:
        from charset_normalizer import from_bytes

        # No text is too odd to be taken, and nothing in it is a declaration.
        match = from_bytes(
            content, cp_isolation=_LIKELY, threshold=float("inf"), preemptive_behaviour=False
        ).best()
        assert match is not None
        return str(match), match.encoding
