"""The built-in HTTP client. Start with `pool.py`."""
