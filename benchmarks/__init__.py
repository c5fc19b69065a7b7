"""Measurements of opcheck; not part of the installed package."""
