"""What may be shown to whom, and who may change what."""
