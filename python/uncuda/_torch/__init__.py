"""Changes to torch itself, which every back end shares."""
