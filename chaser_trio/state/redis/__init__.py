"""The frontier that workers share. Start with `store.py`."""
