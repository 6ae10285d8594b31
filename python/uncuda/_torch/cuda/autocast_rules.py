"""CUDA's autocast rules for the operators that the CPU's autocast leaves alone.

Without them a sum or a softmax would stay in float16, and overflow where a GPU does not.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch

_KEY = "AutocastCPU"
_TO_HALF = (
    "addmv addr mv einsum chain_matmul linalg_multi_dot lstm_cell gru_cell rnn_tanh_cell "
    "rnn_relu_cell"
)
_TO_FLOAT = (
    "acos asin cosh erfinv exp expm1 log log10 log2 log1p reciprocal rsqrt sinh tan "
    "pow.Tensor_Scalar pow.Tensor_Tensor pow.Scalar softplus layer_norm native_layer_norm "
    "rms_norm group_norm cosine_similarity dist pdist renorm logsumexp norm.Scalar "
    "norm.ScalarOpt_dim upsample_nearest1d upsample_nearest2d upsample_nearest3d "
    "_upsample_nearest_exact1d _upsample_nearest_exact2d _upsample_nearest_exact3d "
    "upsample_linear1d upsample_bilinear2d _upsample_bilinear2d_aa upsample_trilinear3d "
    "upsample_bicubic2d _upsample_bicubic2d_aa softmax.int log_softmax.int cumprod cumsum "
    "linalg_vector_norm linalg_matrix_norm linalg_matrix_norm.str_ord sum sum.dim_IntList"
)
_TO_WIDEST = "addcdiv addcmul atan2 bilinear cross dot vdot index_put tensordot scatter_add"
_CASTABLE = (torch.float16, torch.bfloat16, torch.float32)


def _cast(value: Any, dtype: Any) -> Any:
    if isinstance(value, list):
        return [_cast(item, dtype) for item in value]
    if isinstance(value, torch.Tensor) and value.dtype in _CASTABLE:
        return value.to(dtype)
    return value


def _half(args: tuple[Any, ...]) -> Any:
    return torch._C.get_autocast_dtype("cpu")


def _float(args: tuple[Any, ...]) -> Any:
    return torch.float32


def _widest(args: tuple[Any, ...]) -> Any:
    dtypes = {arg.dtype for arg in args if isinstance(arg, torch.Tensor)}.intersection(_CASTABLE)
    return dtypes.pop() if len(dtypes) == 1 else torch.float32


def _kernel(name: str, choose: Callable[[tuple[Any, ...]], Any], *args: Any, **kwargs: Any) -> Any:
    packet, _, overload = name.partition(".")
    operator = getattr(getattr(torch.ops.aten, packet), overload or "default")
    with torch._C._ExcludeDispatchKeyGuard(_EXCLUDED):
        dtype = choose(args)
        return operator(*(_cast(arg, dtype) for arg in args), **kwargs)


_EXCLUDED = torch._C.DispatchKeySet(torch._C.DispatchKey.AutocastCPU)


def register(library: Any) -> None:
    # CUDA has this rule on cuDNN's operator.
    library.impl("lstm.input", functools.partial(_kernel, "lstm.input", _half), _KEY)
    has_kernel = torch._C._dispatch_has_kernel_for_dispatch_key
    for names, choose in ((_TO_HALF, _half), (_TO_FLOAT, _float), (_TO_WIDEST, _widest)):
        for name in names.split():
            # The lists vary a little between releases of torch.
            if has_kernel(f"aten::{name}", "AutocastCUDA") and not has_kernel(
                f"aten::{name}", _KEY
            ):
                library.impl(name, functools.partial(_kernel, name, choose), _KEY)
