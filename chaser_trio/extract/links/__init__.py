"""Where a page points. Start with `link.py`."""
