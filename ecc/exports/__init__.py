"""Stored models as C and ONNX, checked against Python and timed."""
