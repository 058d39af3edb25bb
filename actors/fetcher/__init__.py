"""A host's fetcher: it sends what it is leased. Start with `loop.py`."""
