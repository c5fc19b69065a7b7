"""Reads TensorFlow's GraphDef, binary or text."""
