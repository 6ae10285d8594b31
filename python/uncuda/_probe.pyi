from typing import Any

# The doctor and cards.
def collect_fingerprint(
    context: dict[str, Any], with_mpi: bool, time_limit_s: float, /
) -> dict[str, Any]: ...
def run_doctor(
    context: dict[str, Any],
    time_limit_s: float,
    with_mpi: bool,
    full: bool,
    with_compute_check: bool,
    limits: tuple[int, int, int, float] | None,
    estimate_mb: int | None,
    /,
) -> dict[str, Any]: ...
def create_card(fingerprint: Any, /) -> dict[str, Any]: ...
def validate_card(card: Any, /) -> dict[str, Any]: ...
def structure_errors(card: Any, /) -> list[dict[str, str]]: ...
def compare_cards(left: Any, right: Any, /) -> dict[str, Any]: ...
def fit(report: Any, card: Any, /) -> dict[str, Any]: ...
def estimate_risk(required_mb: int, memory: Any, /) -> dict[str, Any]: ...

# cuBLAS.

# MPI.

# Error codes.
