"""Generate a CPU's vector instructions from one table of roles and its spellings of them."""
