"""The frontier of one process. Start with `store.py`."""
