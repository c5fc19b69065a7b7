"""How often opcheck agrees with the real toolchains. The method is in docs/accuracy.md."""
