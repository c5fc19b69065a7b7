"""Bounds on what is read, far above real use, so that a bad file is refused quickly."""

MAX_NODES = 2_000_000
MAX_NESTING = 32
"""Of subgraphs and function calls."""
MAX_TEXT_BYTES = 256 << 20
"""Of a model in a text format."""
FOLDING_BUDGET = 16_000_000
"""The elements that constant folding may compute for one model. Past it, values stay unknown."""
