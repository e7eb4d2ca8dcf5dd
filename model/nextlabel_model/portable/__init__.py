"""Models as ONNX. Making one needs torch, and running one does not."""
