"""Tells the main content of a page from what surrounds it. Start with `choice.py`."""
