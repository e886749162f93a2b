"""From a model's scores to probabilities, and to the answer of least expected cost."""
