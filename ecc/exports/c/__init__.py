"""Stages as C source."""
