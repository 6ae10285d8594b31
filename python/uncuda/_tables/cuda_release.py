"""The release of CUDA that programs and build tools are told they have."""

MAJOR, MINOR = 12, 8
VERSION = f"{MAJOR}.{MINOR}"
