"""The rows of `chaser crawl`, which needs no code. Start with `trapper.py`."""
