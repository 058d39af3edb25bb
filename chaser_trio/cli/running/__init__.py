"""A crawl as a process, or as several. Start with `runner.py`."""
