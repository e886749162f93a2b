"""Sensor logs and sound, as windows."""
