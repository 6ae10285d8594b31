"""Makes `cuda` mean the target device, and decides who is told so."""
