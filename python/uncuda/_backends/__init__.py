"""The kinds of hardware: what is known of each, and which are present."""
