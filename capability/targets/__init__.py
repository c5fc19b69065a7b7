"""Target files: their schema, how they are loaded, and how a name finds one."""
