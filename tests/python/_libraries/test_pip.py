"""pip under `uncuda run`, on wheels that the tests make."""

import sys
import types
import zipfile

import pytest

from support import succeeded, uncuda, write
from uncuda._libraries.supplying import pip


def wheel(folder, name, *requires):
    path = folder / f"{name}-1.0-py3-none-any.whl"
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(f"{name}.py", "")
        archive.writestr(f"{name}-1.0.dist-info/RECORD", "")
        archive.writestr(f"{name}-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\n")
        lines = "".join(f"Requires-Dist: {requirement}\n" for requirement in requires)
        archive.writestr(f"{name}-1.0.dist-info/METADATA", metadata + lines)
    return path


def test_install_passes_over_what_is_supplied_and_download_does_not(tmp_path):
    wheel(tmp_path, "xformers", "pinned_torch")
    wheel(tmp_path, "pinned_torch")
    wheel(tmp_path, "model", "xformers>=0.5", "SageAttention[fast]==2.1; python_version > '3'")
    requirements = f"""
        model
        flash-attn==2.5.8
        {(tmp_path / "flash_attn-2.7.4+cu12torch2.5-cp39-cp39-win_amd64.whl").as_uri()}
        git+{tmp_path.as_uri()}/flash-attention.git@v2.5.8
    """
    write(tmp_path / "requirements.txt", requirements)
    script = """
        "$0" -m pip install -f . --no-index --no-compile --target site -r requirements.txt &&
        "$0" -m pip download -f . --no-index --quiet --dest downloads xformers
    """
    options = {"PIP_CACHE_DIR": tmp_path / "cache", "PIP_DISABLE_PIP_VERSION_CHECK": 1}
    command = ("run", "--backend", "cpu", "sh", "-c", script, sys.executable)
    result = uncuda(*command, cwd=tmp_path, **options)

    assert "markers" not in succeeded(result) and "not installed" not in result.stderr
    for name in ("flash-attn", "xformers", "sageattention"):
        assert result.stderr.count(f"uncuda: not installing {name},") == 1
    assert {path.name for path in tmp_path.glob("site/*")} == {"model.py", "model-1.0.dist-info"}
    assert not list(tmp_path.glob("cache/**/*.whl"))
    assert len(list(tmp_path.glob("downloads/*.whl"))) == 2


@pytest.mark.parametrize(
    ("variables", "passed_over"),
    [
        ({"BACKEND": "sim"}, {"flash-attn", "xformers", "sageattention", "cupy"}),
        ({"BACKEND": "npu", "XFORMERS": "no"}, {"flash-attn", "cupy", "sageattention"}),
        ({"BACKEND": "cuda"}, set()),
        ({"BACKEND": "rocm"}, set()),
        ({"BACKEND": "sim", "NO_PATCH": "1"}, set()),
    ],
)
def test_where_it_applies(monkeypatch, variables, passed_over):
    for name, value in variables.items():
        monkeypatch.setenv(f"UNCUDA_{name}", value)
    assert set(pip._passed_over()) == passed_over


def test_a_bad_switch_stops_pip_with_one_line(monkeypatch, capsys):
    monkeypatch.setenv("UNCUDA_BACKEND", "sim")
    monkeypatch.setenv("UNCUDA_XFORMERS", "maybe")
    assert pip._run(lambda: 0) == 2
    assert capsys.readouterr().err.startswith("uncuda: error: UNCUDA_XFORMERS must be yes or no")


@pytest.mark.parametrize(
    ("path", "subdirectory", "name"),
    [
        ("thu-ml/SageAttention.git", None, "sageattention"),
        ("facebookresearch/xformers@release/0.0.28", None, "xformers"),
        ("Dao-AILab/flash-attention/archive/refs/heads/main.zip", None, "flash_attn"),
        ("packages/flash_attn-2.5.8.tar.gz", None, "flash_attn"),
        ("Dao-AILab/flash-attention.git", "hopper", None),
        ("someone/flash-attention-jax.git", None, None),
        ("someone/ring-flash-attention.git", None, None),
        ("xformers/examples", None, None),
    ],
)
def test_a_url_is_known_by_its_last_name(monkeypatch, path, subdirectory, name):
    monkeypatch.setenv("UNCUDA_BACKEND", "sim")
    link = types.SimpleNamespace(url=f"git+file:///{path}", subdirectory_fragment=subdirectory)
    package = pip._package_of(types.SimpleNamespace(name=None, link=link), pip._passed_over())
    assert (package and package.name) == name
