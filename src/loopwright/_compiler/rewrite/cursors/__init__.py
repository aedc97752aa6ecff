"""Cursors: references to a part of one proc."""

# Importing these registers each class for its kind of node.
from . import arguments, expressions, statements

__all__ = ["arguments", "expressions", "statements"]
