import os
import types

import stand_in_adapter
import torch

from .fusion_attention import npu_fusion_attention as npu_fusion_attention

npu = stand_in_adapter.install(
    "npu", "ASCEND_RT_VISIBLE_DEVICES", ["init", "get_per_process_memory_fraction"], None
)
annotations = []
npu.mstx = types.SimpleNamespace(
    **dict.fromkeys(("mark", "range_push", "range_start", "range_end"), annotations.append),
    range_pop=lambda: annotations.append("pop"),
)

if os.environ.get("STAND_IN_FAULT") == "wrong-kernel":
    stand_in_adapter.replace_kernel("silu", lambda x: x * torch.sigmoid(1.2 * x))
elif os.environ.get("STAND_IN_FAULT") == "fallback":
    stand_in_adapter.fall_back("tanh")
