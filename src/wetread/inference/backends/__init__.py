"""The runtimes that execute a model's graphs: ONNX Runtime on a CPU, and PyTorch on any device."""
