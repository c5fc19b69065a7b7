"""Works out what a script exports, and how, without running it."""
