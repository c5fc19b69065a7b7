"""One module per source of models. Each runs in a process of its own and offers `recipes()`."""
