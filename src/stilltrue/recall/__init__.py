"""Search, and the context that is built on it."""
