"""The report's folder: its page, figures and tables."""
