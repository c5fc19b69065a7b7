"""Findings -> a rewritten, verified model."""
