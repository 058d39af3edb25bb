"""Every setting, and where its value comes from. Start with `fields.py`."""
