"""Reads OpenVINO IR."""
