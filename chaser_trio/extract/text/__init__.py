"""A page as a reader sees it: its text, its tables and its Markdown."""
