"""Plumbing that every part may use. Needs no torch."""
