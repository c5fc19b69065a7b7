"""Notices the models that a cell exports."""
