"""Scores the readers of rows without selectors on labelled pages."""
