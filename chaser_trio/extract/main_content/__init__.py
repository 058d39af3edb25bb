"""Tells the main content of a page from what surrounds it. `choice.py` is the way in."""
