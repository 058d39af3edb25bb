"""How well documents are read, beside each library alone."""
