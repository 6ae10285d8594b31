"""The packages that uncuda supplies, as the parts that must not import them know them.

Each is a folder of `ecosystem` with the real package's layout, so its source says which names it
has. Every other name raises an error with the text of `describe_missing`.
"""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

HOME = "uncuda.ecosystem"


class Supplied(NamedTuple):
    #: The import name.
    name: str
    #: What pip calls it, or None if the index's package of that name is another project.
    requirement: str | None
    #: The release whose interface we have.
    version: str
    contents: str
    way_out: str
    #: Whether it is also supplied on `cuda` and `rocm`, when the real one is not installed.
    on_cuda: bool = False
    #: Whether a program that looks for it, or has a fallback for it, is given it too.
    answers_probes: bool = True
    #: What its source is called in a URL or a checkout, if not as the requirement is.
    repository: str | None = None

    @property
    def folder(self) -> Path:
        return Path(__file__).parents[1] / "ecosystem" / self.name

    @property
    def switch(self) -> str:
        """UNCUDA_<this> makes ours answer always, or never."""
        return self.name.upper()


_PLAIN = "Use those, or the model's plain PyTorch code for this part."

SUPPLIED = {
    package.name: package
    for package in (
        Supplied(
            "flash_attn",
            "flash-attn",
            "2.8.4",
            "the attention functions, bert_padding, layers.rotary and ops.triton.layer_norm",
            _PLAIN,
            on_cuda=True,
            repository="flash-attention",
        ),
        Supplied(
            "xformers",
            "xformers",
            "0.0.36",
            "memory_efficient_attention with its masks, SwiGLU, RMSNorm and the indexing operators",
            f"{_PLAIN} UNCUDA_XFORMERS=no hides uncuda's from a program that can do without it.",
        ),
        Supplied(
            "sageattention",
            "sageattention",
            "2.2.0",
            "sageattn, its named variants and sageattn_varlen",
            "Use those, or torch.nn.functional.scaled_dot_product_attention.",
        ),
        Supplied(
            "apex",
            None,
            "0.1",
            "the fused optimizers and norms",
            "Use torch.amp for apex.amp, torch's DistributedDataParallel and SyncBatchNorm for "
            "apex.parallel, and plain PyTorch for the rest.",
            # Libraries take any apex for the whole of it, and swap their own layers for its.
            answers_probes=False,
        ),
        Supplied(
            "cupy",
            "cupy",
            "13.6.0",
            "RawKernel, RawModule, memoize and arrays to pass to kernels, on the virtual GPU",
            "Compute with torch: torch.as_tensor(array) and cupy.asarray(tensor) share memory.",
            # A library that finds it would compute with its arrays.
            answers_probes=False,
        ),
    )
}


def supplied_for(module: str) -> Supplied | None:
    """The package that a dotted name is under, whether or not ours has that name."""
    return SUPPLIED.get(module.partition(".")[0])


def describe_missing(name: str) -> str:
    package = SUPPLIED[name.partition(".")[0]]
    return (
        f"{name} is not in uncuda's {package.name}, which has {package.contents}. {package.way_out}"
    )
