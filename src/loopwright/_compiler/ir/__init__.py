"""The loop IR, and what every layer needs with it: types, traversal, printing and errors."""
