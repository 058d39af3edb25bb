"""The parser: it runs the trappers' code on each page. Start with `loop.py`."""
