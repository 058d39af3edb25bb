"""Responses kept on disk. Start with `transport.py`."""
