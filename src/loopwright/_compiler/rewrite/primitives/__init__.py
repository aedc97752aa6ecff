"""The primitives, one family to a module."""
