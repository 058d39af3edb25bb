"""Frontier stores: what a crawl remembers, on SQLite or Redis."""
