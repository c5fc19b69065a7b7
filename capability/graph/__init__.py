"""One reader per format, all giving the same read-only Graph."""
