"""Memories, instructions and machines."""
