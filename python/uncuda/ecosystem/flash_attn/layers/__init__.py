"""The layers of flash_attn that uncuda has."""
