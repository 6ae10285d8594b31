"""Each of torch's CUDA headers, and each name in them, works or is refused by name."""

import re
from pathlib import Path

from torch.utils import cpp_extension

import support
from uncuda import _kernels
from uncuda._base.paths import INCLUDE

THEIRS = Path(cpp_extension.include_paths()[0])
OURS = INCLUDE / "uncuda/torch"
# A class, a function that a library defines, and what an ordinary header defines by itself.
_CLASS = r"^(?:class|struct|enum class) (?:\w+_API )?(\w+)[^;]*?\{"
_DECLARED = r"^(?:[A-Z\d_]+_(?:API|EXPORT)\s|void )[^;{}()]*?(\w+)\([^;{}]*;"
_INLINE = r"^(?:\w+_API )?(?:inline|[^\n(]*__inline__)\s[^;{}()]*?(\w+)\("
_EXPORTED_CLASS = r"^(?:class|struct) \w+_API (?!\w+Guard\b)(\w+)"
_MACRO = r"^#define (\w+)\("
_IN_NAMESPACES = {
    "c10/cuda/CUDACachingAllocator.h": "c10::cuda::CUDACachingAllocator",
    "ATen/cuda/CUDABlas.h": "at::cuda::blas",
}
# Others include those without a guard, and cub.cuh needs flags of torch's own build.
_NOT_ALONE = re.compile(r"Raw\.cuh|ApplyGridUtils|/cub.*\.cuh")
# Those that extensions borrow. The whole folder cannot be in one file.
_OF_TORCHS_KERNELS = (
    *("block_reduce.cuh", "DeviceSqrt.cuh", "DistributionTemplates.h", "GridSampler.cuh"),
    *("im2col.cuh", "KernelUtils.cuh", "Loops.cuh", "MemoryAccess.cuh", "UpSample.cuh"),
)


def headers(*folders):
    found = (path for folder in folders for path in (THEIRS / folder).rglob("*.*h"))
    return sorted(str(path.relative_to(THEIRS)) for path in found)


def is_refused(code):
    return bool(_kernels.scan(code.encode(), b"a.cu"))


def usable(*folders):
    return [name for name in headers(*folders) if not is_refused(f"#include <{name}>\n")]


def text_of(path):
    return re.sub(r"//.*|/\*[\s\S]*?\*/", "", path.read_text())


def names_to_supply(header):
    is_replaced = (OURS / header).exists() and "#include_next" not in text_of(OURS / header)
    patterns = (_CLASS, _DECLARED, _INLINE, _MACRO) if is_replaced else (_EXPORTED_CLASS, _DECLARED)
    text = text_of(THEIRS / header)
    found = (name for each in patterns for name in re.findall(each, text, re.MULTILINE))
    return {name for name in found if not re.search("HIP|Masquerading", name)}


def test_each_name_is_supplied_or_refused():
    supplied = {word for path in OURS.rglob("*.*h") for word in re.findall(r"\w+", text_of(path))}
    wanted = {name for each in usable("c10/cuda", "ATen/cuda") for name in names_to_supply(each)}
    for header, scope in _IN_NAMESPACES.items():
        wanted -= {name for name in names_to_supply(header) if is_refused(f"{scope}::{name}")}
    for shim in ("stable", "inductor/aoti_torch"):
        declared = names_to_supply(f"torch/csrc/{shim}/c/shim.h")
        wanted |= {name for name in declared if re.search(r"_cuda_", name)}
    assert {"MaybeSetDevice", "getDefaultCUDAGenerator", "C10_CUDA_CHECK", "raw_alloc"} < wanted
    refused = {name for name in wanted if is_refused(f"at::cuda::{name}();")}
    assert sorted(wanted - supplied - refused) == []


def test_a_refusal_names_the_feature_and_a_way_out():
    code = b"void snapshot();\nauto taken = c10::cuda::CUDACachingAllocator::snapshot();"
    ((_, line, feature, advice),) = _kernels.scan(code, b"a.cpp")
    assert (line, feature) == (2, "c10::cuda::CUDACachingAllocator::snapshot")
    assert "torch.cuda" in advice


def test_the_other_headers_compile(tmp_path):
    names = [name for name in usable("c10/cuda", "ATen/cuda") if not _NOT_ALONE.search(name)]
    assert len(names) > 50
    names += [f"ATen/native/cuda/{name}" for name in _OF_TORCHS_KERNELS]
    # The first brings what some of the others take for granted.
    lines = [f"#include <{name}>\n" for name in ("ATen/core/Tensor.h", *names)]
    source = support.write(tmp_path / "all.cu", "".join(lines))
    flags = ["-std=c++20", "-DAT_PER_OPERATOR_HEADERS", *cpp_extension.COMMON_NVCC_FLAGS]
    flags += [f"-I{folder}" for folder in (THEIRS, THEIRS / "torch/csrc/api/include")]
    result = support.uncuda("nvcc", *flags, "-c", source, "-o", tmp_path / "all.o")
    support.succeeded(result)
    assert "will be slow" not in result.stderr
