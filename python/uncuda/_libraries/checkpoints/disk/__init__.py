"""The program's changes to files. Nothing here knows a tensor."""
