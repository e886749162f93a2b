"""Measuring the machine that runs a model."""
