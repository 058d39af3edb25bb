"""Typed values from the texts of a page."""
