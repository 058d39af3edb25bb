"""The rules of a crawl, as plain code with no I/O that takes the time as an argument."""
