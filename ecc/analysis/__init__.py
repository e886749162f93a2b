"""Fronts, prices, statistics, figures and the report. Works from run records alone, without torch."""
