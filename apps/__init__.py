"""Real kernels: each is a plain algorithm and its schedule."""
