"""Sizes far above real use, past which a file is refused instead of read."""

MAX_NODES = 2_000_000
MAX_NESTING = 64
MAX_TEXT_BYTES = 256 << 20
