"""Recognises a toolchain's error log, and explains it."""
