"""From IR to C."""
