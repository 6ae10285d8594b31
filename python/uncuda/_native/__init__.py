"""The parts that are compiled against the user's torch, on first use."""
