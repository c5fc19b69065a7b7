"""Reads ONNX, and works out its shapes."""
