"""Trained networks in .tflite and .onnx files: a reader for each gives a `Network`, which then becomes stages."""
