"""Times opcheck beside other checkers: `python -m benchmarks.speed`."""
