"""Random kernels give the same when compiled as in Triton's interpreter.

RANDOM_TRITON_SEEDS=1000 tries more of them.
"""

import os

import pytest
import torch
from random_triton import INPUTS, ROOM, SIZE, Kernel

from support import write
from uncuda._libraries.triton import launching


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_TRITON_SEEDS", "16"))))
def test_a_random_kernel_agrees_with_the_interpreter(sim, seed, tmp_path, monkeypatch):
    written = Kernel(seed)
    write(tmp_path / f"random_kernel_{seed}.py", written.source)
    monkeypatch.syspath_prepend(tmp_path)
    kernel = __import__(f"random_kernel_{seed}").kernel
    monkeypatch.setattr(launching, "_fall_back", lambda name, why, _: pytest.fail(str(why)))
    torch.manual_seed(seed)
    inputs = [torch.randint(-11, 12, (SIZE,)).to("cuda", getattr(torch, kind)) for kind in INPUTS]

    def results(switch):
        monkeypatch.setenv("TRITON_INTERPRET", switch)
        out = torch.full((written.results, 2 * ROOM), 99.0, device="cuda")
        sums = torch.zeros(SIZE, dtype=torch.int32, device="cuda")
        kernel[(2,)](*inputs, out, sums, 7, 5)
        assert out.ne(99).any()
        return out, sums

    torch.testing.assert_close(results("0"), results("1"), rtol=0, atol=0)
