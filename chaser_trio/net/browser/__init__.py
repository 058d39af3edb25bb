"""Pages rendered by Chromium. Start with `transport.py`."""
