"""From selectors to rows (`template.py`), and from values back to selectors."""
