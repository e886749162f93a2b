"""A model as an ONNX file: the nodes of each stage and of the decision, and the file around them."""
