"""Peak memory and time of one flash_attn forward and backward pass, each in a fresh process.

python benchmarks/flash_attn_memory.py
"""

import resource
import subprocess
import sys
import time

HEADS, DIM = 4, 64
CASES = {
    "causal": {"causal": True},
    "window": {"causal": True, "window_size": (256, 0)},
    "alibi": {"causal": True},
    "softcap": {"causal": True, "softcap": 30.0},
    "dropout": {"causal": True, "dropout_p": 0.1},
    "sdpa": {},
}


def measure(case: str, tokens: int) -> None:
    import torch

    import uncuda
    from uncuda.ecosystem.flash_attn import flash_attn_func

    uncuda.activate("sim", quiet=True)
    slopes = 0.25 ** torch.arange(1, HEADS + 1, device="cuda") if case == "alibi" else None

    def step(length: int) -> None:
        shape = (1, length, HEADS, DIM)
        qkv = [torch.randn(shape, device="cuda").half().requires_grad_() for _ in "qkv"]
        if case == "sdpa":
            by_head = (x.transpose(1, 2) for x in qkv)
            out = torch.nn.functional.scaled_dot_product_attention(*by_head, is_causal=True)
        else:
            out = flash_attn_func(*qkv, alibi_slopes=slopes, **CASES[case])
        out.sum().backward()

    step(16)
    torch.cuda.reset_peak_memory_stats()
    device = torch.cuda.memory_allocated()
    host = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    start = time.process_time()
    step(tokens)
    seconds = time.process_time() - start
    device = (torch.cuda.max_memory_allocated() - device) / 2**20
    host = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - host) / 2**10
    print(f"{case:8}{tokens:6}: device {device:4.0f} MiB, host {host:4.0f} MiB, {seconds:.2f} s")


if __name__ == "__main__":
    if len(sys.argv) == 3:
        measure(sys.argv[1], int(sys.argv[2]))
    else:
        for name in CASES:
            for count in ("1000", "10000"):
                subprocess.run([sys.executable, __file__, name, count], check=True)
