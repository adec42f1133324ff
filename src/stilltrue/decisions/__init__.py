"""What a person or an agent decides, and how it is taken back."""
