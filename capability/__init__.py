"""The engine: reads models, judges them against targets, and repairs them."""
