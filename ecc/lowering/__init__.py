"""Turning a trained model into one that has no floating point."""
