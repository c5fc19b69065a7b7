"""Fixes for ONNX models."""
