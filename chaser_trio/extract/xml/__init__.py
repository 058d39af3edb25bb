"""XML, however faulty, and the feeds and sitemaps that are written in it."""
