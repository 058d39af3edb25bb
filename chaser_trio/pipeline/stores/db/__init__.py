"""Items in SQLite or PostgreSQL. Start with `store.py`."""
