"""Rows without selectors: what a page is about, read from its tree with no I/O."""
