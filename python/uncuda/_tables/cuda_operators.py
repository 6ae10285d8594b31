"""What becomes of every operator that torch has only for CUDA. Needs no torch.

Activation, `uncuda check`, the tests and `docs/reference/compatibility.md` all read this one table.
It covers every supported release of torch, so a release may lack an operator, or have a CPU kernel
for it.
"""

from __future__ import annotations

import enum
from typing import NamedTuple


class Kind(enum.Enum):
    SERVED = "served"
    #: The device's own kernel runs. Where it has none, the operator is refused.
    DEVICE = "the device's"
    REFUSED = "refused"
    #: torch calls it only for tensors on a real CUDA device.
    INTERNAL = "never reached"


class Entry(NamedTuple):
    kind: Kind
    #: What happens; for an operator that may be refused, the way out.
    note: str
    #: The module of `_torch/operators` that has the kernel, if it is served.
    home: str | None = None


#: The home of an operator that attention, or the Fourier transforms, register for themselves.
ELSEWHERE = "elsewhere"


def _entries(kind: Kind, names: str, note: str, home: str | None = None) -> dict[str, Entry]:
    return dict.fromkeys((f"aten::{name}" for name in names.split()), Entry(kind, note, home))


_SERVED, _DEVICE, _REFUSED, _INTERNAL = Kind

#: By the dispatcher's name, with its overload.
OPERATORS: dict[str, Entry] = {
    **_entries(
        _SERVED,
        "mm.dtype mm.dtype_out addmm.dtype addmm.dtype_out bmm.dtype bmm.dtype_out "
        "baddbmm.dtype baddbmm.dtype_out",
        "These are the matrix products with `out_dtype`.",
        "products",
    ),
    **_entries(_SERVED, "_grouped_mm", "It computes one product for each group.", "products"),
    **_entries(
        _SERVED,
        "_scaled_grouped_mm _scaled_grouped_mm_v2 _scaled_grouped_mm_v2.out _scaled_addmm.out",
        "The inputs are scaled in float32, and then multiplied.",
        "scaled_products",
    ),
    **_entries(
        _SERVED,
        "_convert_weight_to_int4pack _weight_int4pack_mm",
        "The 4-bit weights are packed as on CUDA.",
        "int4",
    ),
    **_entries(
        _SERVED,
        "_cslt_compress _cslt_sparse_mm _cslt_sparse_mm_search _to_sparse_semi_structured "
        "_sparse_semi_structured_mm _sparse_semi_structured_addmm _sparse_semi_structured_linear",
        "2:4 sparsity saves memory here, but no time.",
        "semi_structured",
    ),
    **_entries(
        _SERVED,
        "batch_norm_stats batch_norm_gather_stats batch_norm_gather_stats_with_counts "
        "batch_norm_elemt batch_norm_elemt.out batch_norm_backward_reduce "
        "batch_norm_backward_elemt",
        "These are the steps of `SyncBatchNorm`.",
        "batch_norm",
    ),
    **_entries(
        _SERVED,
        "_fused_dropout _masked_scale _fused_rms_norm_backward",
        "Several ordinary operators compute the result.",
        "fused",
    ),
    **_entries(
        _SERVED,
        "cudnn_convolution cudnn_convolution.out cudnn_convolution_transpose "
        "cudnn_convolution_relu cudnn_convolution_add_relu _conv_depthwise2d _conv_depthwise2d.out "
        "conv_depthwise3d cudnn_batch_norm cudnn_batch_norm.out cudnn_batch_norm_backward "
        "cudnn_grid_sampler cudnn_grid_sampler_backward cudnn_affine_grid_generator "
        "cudnn_affine_grid_generator_backward",
        "torch's ordinary convolution, norm or sampler runs instead.",
        "cudnn",
    ),
    **_entries(
        _SERVED,
        "_use_cudnn_ctc_loss _use_cudnn_ctc_loss.Tensor _use_miopen_ctc_loss "
        "_use_miopen_ctc_loss.Tensor",
        "The answer is false, so torch's own CTC loss is used.",
        "cudnn",
    ),
    **_entries(
        _SERVED,
        "_scaled_dot_product_flash_attention _scaled_dot_product_flash_attention_backward "
        "_scaled_dot_product_efficient_attention _scaled_dot_product_efficient_attention_backward "
        "_scaled_dot_product_cudnn_attention _scaled_dot_product_cudnn_attention_backward "
        "_flash_attention_forward _flash_attention_forward_no_dropout_inplace "
        "_flash_attention_backward _efficient_attention_forward _efficient_attention_backward "
        "_cudnn_attention_forward_no_dropout_inplace "
        "_cudnn_attention_forward _cudnn_attention_backward _fill_mem_eff_dropout_mask_",
        "uncuda's own attention kernels compute the result.",
        ELSEWHERE,
    ),
    **_entries(
        _REFUSED,
        "_scaled_dot_product_flash_attention.quantized _flash_attention_forward.quantized",
        "Multiply by the scales, and call scaled_dot_product_attention in bfloat16.",
        ELSEWHERE,
    ),
    **_entries(_DEVICE, "record_stream", "Call the tensor's record_stream method."),
    **_entries(
        _DEVICE,
        "_thnn_fused_lstm_cell _thnn_fused_gru_cell",
        "Use torch.nn.LSTMCell or torch.nn.GRUCell.",
    ),
    **_entries(
        _REFUSED,
        "_thnn_fused_lstm_cell_backward_impl _thnn_fused_gru_cell_backward",
        "Use torch.nn.LSTMCell or torch.nn.GRUCell, and let autograd find the gradients.",
    ),
    **_entries(
        _REFUSED,
        "_cudnn_rnn _cudnn_rnn_backward _cudnn_rnn_flatten_weight _cudnn_init_dropout_state "
        "miopen_rnn miopen_rnn_backward",
        "Use torch.nn.LSTM, torch.nn.GRU or torch.nn.RNN.",
    ),
    **_entries(
        _REFUSED,
        "_cudnn_ctc_loss _cudnn_ctc_loss.Tensor miopen_ctc_loss miopen_ctc_loss.Tensor",
        "Use torch.nn.functional.ctc_loss.",
    ),
    **_entries(
        _REFUSED,
        "miopen_convolution miopen_convolution_transpose miopen_depthwise_convolution "
        "miopen_convolution_relu miopen_convolution_add_relu",
        "Use torch.nn.functional.conv2d, or another of its convolutions.",
    ),
    **_entries(
        _REFUSED,
        "miopen_batch_norm miopen_batch_norm_backward",
        "Use torch.nn.functional.batch_norm.",
    ),
    **_entries(
        _REFUSED,
        "_triton_multi_head_attention _triton_scaled_dot_attention",
        "Use torch.nn.functional.scaled_dot_product_attention.",
    ),
    **_entries(
        _REFUSED,
        "_mixed_dtypes_linear",
        "Multiply the weight by its scale, and use torch.nn.functional.linear.",
    ),
    **_entries(
        _REFUSED,
        "_quantize_tensor _quantize_tensor_dual",
        "Find each block's scale with amax, divide by it, and convert with Tensor.to.",
    ),
    **_entries(
        _REFUSED,
        "_sparse_semi_structured_tile _sparse_semi_structured_apply "
        "_sparse_semi_structured_apply_dense",
        "Prune the weight with a mask, and pass it to torch.sparse.to_sparse_semi_structured.",
    ),
    **_entries(
        _REFUSED,
        "_philox_key_split _philox_key_fold_in _philox_normal_ _philox_uniform_",
        "Use a torch.Generator, or torch 2.14 or later, which has this operator for the CPU.",
    ),
}

FOURIER_TRANSFORMS = tuple(
    f"aten::fft_{kind}fft{dims}"
    for kind in ("", "i", "r", "ir", "h", "ih")
    for dims in ("", "2", "n")
)

#: These have a kernel for the CPU, which takes less than CUDA's. uncuda serves the rest.
EXTENDED: dict[str, Entry] = {
    **_entries(
        _SERVED,
        "_scaled_mm _scaled_mm.out _scaled_mm_v2 _scaled_mm_v2.out",
        "Scales can be per tensor, per row or per block.",
        "scaled_products",
    ),
    **_entries(
        _SERVED, "histc", "It also takes integers, and gives counts of the same type.", "histograms"
    ),
    **dict.fromkeys(
        FOURIER_TRANSFORMS,
        Entry(_SERVED, "They also take half precision, if the sizes are powers of two.", ELSEWHERE),
    ),
}

#: Namespaces whose operators for CUDA share one fate.
NAMESPACES: dict[str, Entry] = {
    "symm_mem": Entry(
        _REFUSED,
        "Symmetric memory needs GPUs that map each other's memory. Use the collectives of "
        "torch.distributed, such as all_reduce.",
    ),
    "_native": Entry(
        _INTERNAL, "These are torch's Triton and CuTe versions of ordinary operators."
    ),
    "inductor_prims": Entry(_INTERNAL, "`torch.compile` uses these only in code for CUDA."),
}

_PUBLIC_NAMES = {
    "torch.nn.functional.grouped_mm": "aten::_grouped_mm",
    "torch.nn.functional.scaled_mm": "aten::_scaled_mm_v2",
    "torch.nn.functional.scaled_grouped_mm": "aten::_scaled_grouped_mm_v2",
    "torch.nn.functional.quantize_tensor": "aten::_quantize_tensor",
    "torch.nn.functional.quantize_tensor_dual": "aten::_quantize_tensor_dual",
    "torch.sparse.to_sparse_semi_structured": "aten::_cslt_compress",
    "torch.distributed._symmetric_memory.empty": "symm_mem::",
    "torch.distributed._symmetric_memory.rendezvous": "symm_mem::",
}


def entry_of(operator: str) -> Entry | None:
    """The entry for a name of the dispatcher's, such as "aten::mm.dtype"."""
    namespace = operator.partition("::")[0]
    return OPERATORS.get(operator) or EXTENDED.get(operator) or NAMESPACES.get(namespace)


def entry_of_spelling(dotted: str) -> Entry | None:
    """The entry for a name as a program writes it, or None for an ordinary operator.

    It knows `torch._cudnn_rnn`, `torch.ops.aten._cudnn_rnn.default`, `torch._VF._cudnn_rnn`,
    `torch.ops.symm_mem.one_shot_all_reduce` and public names such as `F.scaled_mm` in full.
    """
    match dotted.split("."):
        case ["torch", "ops", namespace, name] | ["torch", "ops", namespace, name, "default"]:
            return entry_of(f"{namespace}::{name}")
        case ["torch", "ops", namespace, name, overload]:
            return entry_of(f"{namespace}::{name}.{overload}")
        case ["torch", name] | ["torch", "_VF", name] | ["torch", "_C", "_nn", name]:
            return entry_of(f"aten::{name}")
    return entry_of(_PUBLIC_NAMES.get(dotted, ""))
