"""Paths, atomic writes, and text for people."""
