"""Procs and schedules as data: JSON, pickles, and Python that replays a history."""
