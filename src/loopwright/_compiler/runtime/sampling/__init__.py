"""Sizes that satisfy a proc's assertions, arrays to fit them, and comparing two procs on those."""
