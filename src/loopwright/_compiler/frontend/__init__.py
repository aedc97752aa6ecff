"""From Python source to typed IR, and patterns over it."""
