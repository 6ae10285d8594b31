"""Hugging Face's `kernels`, and a program's own package of that name."""

import importlib
import sys

import pytest
import torch

from support import write
from uncuda._activation.explain import explain_obstacle

OWN = """
import torch
def sees(): return torch.ones(1, device="cuda").is_cuda, torch.version.cuda
def get_kernel(): raise FileNotFoundError("Cannot find a build variant for this system in a/b")
"""


@pytest.fixture(autouse=True)
def _not_yet_imported(monkeypatch):
    """Before activation. Whatever was there, or nothing, is put back."""
    monkeypatch.setitem(sys.modules, "kernels", None)
    del sys.modules["kernels"]


@pytest.mark.parametrize(
    ("more", "seen"), [("", (True, "13.0")), ("get_locked_kernel = None", (False, "0.0"))]
)
def test_only_hugging_faces_is_kept_from_cuda(sim, tmp_path, monkeypatch, more, seen):
    write(tmp_path / "kernels.py", OWN + more)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(vars(torch.version), "cuda", "13.0")
    kernels = importlib.import_module("kernels")
    assert kernels.sees() == seen and torch.version.cuda == "13.0"
    with pytest.raises(FileNotFoundError) as caught:
        kernels.get_kernel()
    assert ("has_kernel" in (explain_obstacle(caught.value) or "")) == bool(more)
