"""What a run without computing reads from files and hubs, and what it may write to them.

`disk` keeps the user's checkpoints as they are, `formats` reads and writes tensors without their
data, and `hubs` deals with other machines. `step.install` turns them all on.
"""
