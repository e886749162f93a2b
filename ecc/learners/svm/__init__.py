"""The support vector classifier and its solver."""
