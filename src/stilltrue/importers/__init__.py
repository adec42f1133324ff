"""Readers of input: a program's messages, other products' exports, and documents."""
