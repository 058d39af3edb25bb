"""The frontier: it queues requests, leases them, and commits how they end. Start with `loop.py`."""
