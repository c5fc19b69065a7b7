"""The language server, and the rules on export code."""
