"""Reads protocol buffers while leaving large fields on disk."""
