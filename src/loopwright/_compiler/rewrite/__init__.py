"""Cursors, edits and the scheduling primitives."""
