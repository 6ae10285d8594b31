"""Programs for CUDA, on the CPU and on a stand-in for Intel's GPU."""

import ctypes
import json
import re
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from support import LIMITS_OF_CPU, PROGRAMS, ROOT, execute, python, run, succeeded, uncuda, write

IS_WINE = hasattr(ctypes.WinDLL("ntdll"), "wine_get_version")
XPU = {"PYTHONPATH": Path(__file__).with_name("xpu")}
OPTIONAL = ("accelerate", "lightning", "peft", "safetensors", "transformers")


def has_its_libraries(program):
    source = program.read_text()
    return all(find_spec(name) for name in OPTIONAL if re.search(f"(import|from) {name}", source))


def test_programs_on_cpu(tmp_path):
    programs = [ROOT / "tests" / "programs" / f"{name}.py" for name in PROGRAMS]
    runner = Path(__file__).with_name("run_programs.py")
    words = ("run", "--backend", "cpu", runner, *filter(has_its_libraries, programs))
    results = json.loads(succeeded(uncuda(*words, cwd=tmp_path)))
    failures = {name: log for name, log in results.items() if log}
    if "cl is not found" in failures.get("compile_cuda_factory", ""):
        del failures["compile_cuda_factory"]  # Inductor needs Microsoft's compiler.
    assert tuple(failures) == LIMITS_OF_CPU, "\n".join(failures.values())
    assert all("AssertionError" in log for log in failures.values())


def test_auto_takes_the_cpu_with_one_line_and_reports(tmp_path):
    report = tmp_path / "größe 模型.json"
    source = "import torch; print(torch.ones(2, device='cuda').half().cuda().device)"
    result = run(source, "--report", report, TMP=write(tmp_path / "模型" / "x", "").parent)
    assert succeeded(result) == "cuda:0"
    assert result.stderr.startswith("uncuda: using the CPU as cuda (no accelerator was found);")
    assert "warning" not in result.stderr
    counts = {call["name"]: call["count"] for call in json.loads(report.read_text())["calls"]}
    assert counts["Tensor.cuda"] == 1


def test_activate_reaches_children_and_is_undone():
    source = """
        import subprocess, sys, torch, uncuda
        with uncuda.activate(quiet=True) as activation:
            child = "import torch; print(torch.zeros(1).cuda().is_cuda)"
            subprocess.run([sys.executable, "-c", child], check=True)
            free, total = torch.cuda.mem_get_info()
            assert 0 < free <= total and torch.cuda.get_device_name() != "CPU"
        print(activation.backend.value, torch.cuda.is_available())
    """
    result = python(source)
    assert (succeeded(result).split(), result.stderr) == (["True", "cpu", "False"], "")


@pytest.mark.skipif(IS_WINE, reason="gloo between processes hangs there, even without uncuda")
def test_two_spawned_ranks(tmp_path):
    script = write(
        tmp_path / "ranks.py",
        """
        import torch, torch.distributed as dist

        def work(rank):
            store = dist.FileStore("store", 2)
            dist.init_process_group("nccl", store=store, rank=rank, world_size=2)
            x = torch.full((1,), rank + 1.0, device="cuda")
            dist.all_reduce(x)
            print(x.item(), dist.get_backend(), flush=True)
            dist.destroy_process_group()

        if __name__ == "__main__":
            torch.multiprocessing.spawn(work, nprocs=2)
        """,
    )
    output = succeeded(uncuda("run", script, cwd=tmp_path, PYTHONUNBUFFERED=""))
    assert output.splitlines() == ["3.0 nccl"] * 2


def test_nvidia_smi_answers_a_program():
    source = """
        import subprocess
        query = ["nvidia-smi", "--query-gpu=index,memory.total", "--format=csv,noheader"]
        print(subprocess.check_output(query, text=True))
        print(subprocess.run("nvidia-smi --nonsense", shell=True).returncode)
    """
    assert re.fullmatch(r"0, \d+ MiB\s+2", succeeded(run(source)))


def test_supplied_packages_import():
    source = """
        import apex.optimizers, flash_attn, sageattention, torch, xformers.ops
        q = torch.randn(1, 4, 2, 8, device="cuda", dtype=torch.half)
        ours = xformers.ops.memory_efficient_attention(q, q, q)
        torch.testing.assert_close(flash_attn.flash_attn_func(q, q, q), ours)
    """
    succeeded(run(source))


def test_the_pytest_plugin(tmp_path):
    write(tmp_path / "test_plain.py", "import sys\ndef test(): assert 'uncuda' not in sys.modules")
    write(tmp_path / "test_gpu.py", "import torch\ndef test(): assert torch.ones(1).cuda().is_cuda")
    command = (sys.executable, "-m", "pytest", "-q")
    assert "1 passed" in succeeded(execute(*command, "test_plain.py", cwd=tmp_path))
    assert "1 passed" in succeeded(execute(*command, "--uncuda", "test_gpu.py", cwd=tmp_path))
    refused = execute(*command, "--uncuda-gpu", "t4", "test_gpu.py", cwd=tmp_path)
    assert refused.returncode == 4 and "WSL" in refused.stderr


def test_info_names_the_choice_and_the_redirect():
    for variables, chosen in (({}, "cpu"), (XPU, "xpu")):
        report = json.loads(succeeded(uncuda("info", "--json", **variables)))
        assert (report["chosen"], report["redirect"]) == (chosen, "function-mode")


def test_a_model_on_the_stand_in_for_xpu():
    source = """
        import copy, os, subprocess, torch
        assert os.environ["ZE_AFFINITY_MASK"] == "0"
        torch.manual_seed(0)
        reference, x = torch.nn.Linear(4, 2), torch.randn(8, 4)
        model = copy.deepcopy(reference).cuda()
        result = model(x.to("cuda:0")).softmax(-1)
        torch.cuda.synchronize()
        torch.testing.assert_close(result.cpu(), reference(x).softmax(-1))
        made = torch.ones(2, device="cuda")
        print(made.device, made.is_cuda, x.is_cuda, torch.cuda.memory_allocated() > 0, end=" ")
        print(eval("made.device.type", {"__name__": "torch", "made": made}))
        print(torch.cuda.get_device_name())
        print(subprocess.check_output(["nvidia-smi", "-L"], text=True))
    """
    result = run(source, **XPU, CUDA_VISIBLE_DEVICES=0)
    devices, name, listed = succeeded(result).splitlines()
    assert (devices, name) == ("cuda:0 True False True xpu", "Intel stand-in")
    assert listed.startswith("GPU 0: Intel stand-in")
    assert result.stderr == "uncuda: using xpu (Intel GPU) as cuda\n"


def test_xpu_is_refused_where_there_is_none():
    result = run("import torch", "--backend", "xpu")
    assert result.returncode == 1 and "xpu back end (Intel GPU) is not available" in result.stderr
