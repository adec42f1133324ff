"""From episodes to facts: extract, gate, then notice what has changed."""
