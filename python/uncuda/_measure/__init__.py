"""The commands that run something and measure it."""
