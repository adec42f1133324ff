"""The replay of events, and the indexes that a process keeps in memory."""
