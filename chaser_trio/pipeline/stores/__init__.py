"""The built-in stores, and the buffering and files that they share."""
