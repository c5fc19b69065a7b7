"""The Report that every front end shows, and its renderings."""
