"""HTTP/2. Start with `connection.py`."""
