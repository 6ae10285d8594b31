"""Files of tensors, read and written without the data."""
