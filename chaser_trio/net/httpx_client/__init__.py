"""Requests sent through httpx. Start with `transport.py`."""
