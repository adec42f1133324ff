"""All the SQL, and the in-memory mirrors of what it holds."""
