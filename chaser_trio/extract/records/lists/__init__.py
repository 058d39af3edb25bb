"""The main list of a page, and the way to its next page."""
