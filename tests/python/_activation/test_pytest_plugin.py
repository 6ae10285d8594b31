import sys

from support import execute, write


def test_gpu_tests_run_only_when_asked_for(tmp_path):
    write(tmp_path / "conftest.py", "import torch; HAS_GPU = torch.cuda.is_available()")
    write(
        tmp_path / "test_gpu.py",
        """
        import conftest, pytest, torch

        @pytest.mark.skipif(not conftest.HAS_GPU, reason="needs a GPU")
        def test_second_gpu():
            assert not torch.ones(1, device="cuda:1").cpu().is_cuda
        """,
    )

    def outcome(*options):
        result = execute(sys.executable, "-m", "pytest", "-q", *options, cwd=tmp_path)
        return result.stdout + result.stderr

    assert "1 skipped" in outcome()
    assert "1 passed" in outcome("--uncuda", "--uncuda-gpus", "2")
    assert "invalid device ordinal" in outcome("--uncuda")
    assert "unknown GPU" in outcome("--uncuda-gpu", "abacus")
