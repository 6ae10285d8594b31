"""Weights that are not fetched, and uploads that are not made."""
