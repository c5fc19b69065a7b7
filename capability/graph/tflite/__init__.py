"""Reads TFLite, and knows the version that each node needs."""
