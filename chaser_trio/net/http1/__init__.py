"""HTTP/1.1. Start with `connection.py`."""
