"""Downloads: from a callback's wish to a named and recorded file. Start with `loop.py`."""
