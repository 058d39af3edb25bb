"""Requests sent through httpx: by `pool.py` for the setting, by `transport.py` for a user's own."""
