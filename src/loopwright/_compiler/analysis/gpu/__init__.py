"""The proofs that a GPU runs a proc as the interpreter does, for all sizes."""
