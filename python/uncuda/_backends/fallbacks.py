"""Recognises the warning that torch_npu, torch_mlu and MPS give for an operator they lack."""

import re

_WARNING = re.compile(r"operator '([^'\n]+)'[^'\n]*will fall back to run on the CPU")


def operators_named_in(text: str) -> list[str]:
    return sorted(set(_WARNING.findall(text)))
