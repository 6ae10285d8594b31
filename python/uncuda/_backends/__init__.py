"""What this machine has, and the back end that is in use."""
