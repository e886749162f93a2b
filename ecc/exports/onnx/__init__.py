"""The nodes of an ONNX graph: a function for each stage, and the decision."""
