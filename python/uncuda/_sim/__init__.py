"""The virtual GPU: a PrivateUse1 device on host memory, compiled on first use."""
