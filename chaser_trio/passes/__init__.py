"""Passes over one site, and what has changed between them. Start with `store.py`."""
