"""Speed, memory and accuracy, side by side with peers. Run `python -m benchmarks --help`."""
