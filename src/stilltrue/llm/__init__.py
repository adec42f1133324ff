"""The user's own chat model: its client, its budget and its prompts."""
