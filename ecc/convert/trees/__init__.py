"""The fitted trees of other libraries, as our flat arrays."""
