"""Answers for someone who is writing a schedule. Nothing here is trusted."""
