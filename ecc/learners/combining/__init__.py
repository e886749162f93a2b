"""Learners that build on other learners' finished runs."""
