"""Text handling that needs no model."""
