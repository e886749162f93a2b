"""Training, measuring, storing and loading."""
