"""Running the C++ compiler, and the cache of what it makes."""
