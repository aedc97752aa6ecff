"""`auto_schedule`, the cost model and the tuner, beside their peers and their targets."""
