"""Triton's kernels, on devices that it has no compiler for."""
