"""Models that are trained by gradient descent."""
