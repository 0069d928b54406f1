"""From PyTorch to TFLite and ONNX files that are known to give the same answers."""
