"""Step two, which is copied into the emitted folder. It imports only numpy, never loopwright."""
