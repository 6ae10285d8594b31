"""`uncuda check`: what a project asks of CUDA, and what will come of it. Needs no torch."""
