"""Running procs: the interpreter, and compiled kernels."""
