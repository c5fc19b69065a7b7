"""Rules on export code, and any path -> Report. Nothing here imports pygls."""
