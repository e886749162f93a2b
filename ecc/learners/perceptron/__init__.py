"""Lambert's kernel perceptron."""
