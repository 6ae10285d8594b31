"""Reading users' source code, for `check` and `port`. It runs none of it, and needs no torch."""
