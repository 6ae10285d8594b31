"""Reading, judging and rewriting users' source code. It runs none of it, and needs no torch."""
