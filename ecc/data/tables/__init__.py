"""Tables: what their columns mean, in training and in later files."""
