"""The measurements behind `uncuda bench`."""
