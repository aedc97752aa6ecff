"""A differential fuzzer for the scheduling primitives. docs/fuzzing.md gives the method."""
