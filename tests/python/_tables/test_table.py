"""The table covers the installed torch, and says what really happens."""

import inspect
import pkgutil
import runpy

import pytest
import torch

from support import ROOT
from uncuda._tables.cuda_names import TABLE, Kind
from uncuda.exceptions import UnsupportedError


def public_names():
    def defined_by_cuda(value):
        home = value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", "")
        return home.startswith("torch.cuda") or home == "torch"

    names = set(torch.cuda.__all__)
    names.update(module.name for module in pkgutil.iter_modules(torch.cuda.__path__))
    names.update(name for name, value in vars(torch.cuda).items() if defined_by_cuda(value))
    return {name for name in names if not name.startswith("_")} - {"torch"}


def test_every_public_name_is_classified():
    assert len(public_names()) > 100
    assert sorted(public_names() - TABLE.keys()) == []


def test_compatibility_page_is_current():
    tool = runpy.run_path(str(ROOT / "tools" / "write_compatibility.py"))
    assert tool["PAGE"].read_text(encoding="utf-8") == tool["render"](), "run `make docs`"


def test_unsupported_names_say_so_with_their_advice(cpu):
    checked = 0
    for name, entry in TABLE.items():
        value = getattr(torch.cuda, name, None)
        if (entry.kind is Kind.UNSUPPORTED or entry.vendor_only) and callable(value):
            with pytest.raises(UnsupportedError) as raised:
                value()
            assert f"torch.cuda.{name}" in str(raised.value) and entry.note in str(raised.value)
            checked += 1
    assert checked >= 5
    for call in (torch.cuda.tunable.get_results, torch.cuda.nccl.unique_id, torch.cuda.temperature):
        with pytest.raises(NotImplementedError, match="not available on uncuda's"):
            call()


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_functions_without_arguments_work_or_refuse(cpu):
    """None may fall through to torch's own "not compiled with CUDA"."""
    refused, worked = set(), set()
    for name in TABLE:
        function = getattr(torch.cuda, name, None)
        if not inspect.isfunction(function):
            continue
        try:
            inspect.signature(function).bind()
        except TypeError:
            continue
        try:
            function()
            worked.add(name)
        except UnsupportedError:
            refused.add(name)
    assert len(worked) > 40
    assert all(TABLE[name].vendor_only or TABLE[name].kind is Kind.UNSUPPORTED for name in refused)


def test_a_namesake_in_a_submodule_is_another_name(cpu):
    assert torch.cuda.is_available() and torch.cuda.nccl.is_available([torch.ones(1)]) is False
    with pytest.raises(UnsupportedError, match="sparse_coo_tensor"):
        torch.cuda.sparse.FloatTensor(2, 2)
