"""Schedules written on the public primitives."""
