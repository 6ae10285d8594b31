"""Compiling CUDA C++ with the host compiler. Nothing here imports torch."""
