"""The machines that run a model: building C for this one or for a chip, and measuring it there."""
