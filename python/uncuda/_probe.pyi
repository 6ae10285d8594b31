from typing import Any

# The doctor and cards.
def collect_fingerprint(
    context: dict[str, Any], with_mpi: bool, time_limit_s: float, /
) -> dict[str, Any]: ...

# cuBLAS.

# MPI.

# Error codes.
