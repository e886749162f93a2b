"""Presets, and building data and learners from configs."""
