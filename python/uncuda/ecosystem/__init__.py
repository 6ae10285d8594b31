"""uncuda's own versions of packages that need CUDA."""
