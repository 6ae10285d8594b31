"""What NCCL and CUDA's kernels do for distributed programs, on back ends that have only gloo."""
