"""Real vendor toolchains in subprocesses, the probes for them, and their error messages."""
