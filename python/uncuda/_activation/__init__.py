"""Turning uncuda on and off."""
