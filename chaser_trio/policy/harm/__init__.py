"""The links that a crawl leaves for the site's sake, or the user's. Start with `guard.py`."""
