"""The Python face of the doctor and its cards. Needs no torch."""
