"""Trains and scores the choice of main content."""
