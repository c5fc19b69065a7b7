"""Graph x Target -> causes -> a verdict."""
