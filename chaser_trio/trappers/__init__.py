"""What to crawl and what to take from it."""
