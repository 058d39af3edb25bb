"""A module for each command. `app.py`, one level up, lists them."""
