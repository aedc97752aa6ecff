"""Which elements a statement touches, and the proofs that rest on the answer."""
