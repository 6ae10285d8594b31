"""The CUDA-facing parts of torch, served by the target device."""
