"""Staying logged in: the rules, with no I/O. Start with `session.py`."""
