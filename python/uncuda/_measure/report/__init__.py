"""`uncuda run --report`: what a program needs of a GPU, and which cards have it."""
