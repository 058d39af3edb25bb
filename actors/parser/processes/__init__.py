"""Callbacks in other processes, for the setting `processes`. Start with `pool.py`."""
