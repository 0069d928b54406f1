"""Float TFLite graphs as PyTorch models, by way of ONNX."""
