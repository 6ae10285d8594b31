"""cuda-morph's name for `uncuda.ecosystem.flash_attn`."""

from uncuda.ecosystem.flash_attn import *  # noqa: F403
from uncuda.ecosystem.flash_attn import __all__ as __all__
from uncuda.ecosystem.flash_attn import bert_padding as bert_padding
from uncuda.ecosystem.flash_attn import flash_attn_interface as flash_attn_interface
