"""ONNX graphs as PyTorch modules. Nothing is traced: the module runs the graph's nodes one by one."""
