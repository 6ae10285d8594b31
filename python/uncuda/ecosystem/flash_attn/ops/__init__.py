"""The operators of flash_attn that uncuda has."""
