"""Small models that vary one thing at a time, to ask the toolchains about."""
