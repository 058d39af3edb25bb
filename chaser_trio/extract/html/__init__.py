"""From HTML's text to the tree that a browser builds, within limits. Start with `tree.py`."""
