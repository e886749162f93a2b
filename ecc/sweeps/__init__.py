"""Training many runs: jobs, grids of settings, and worker processes."""
