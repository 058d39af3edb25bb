"""The data that a page marks up for machines."""
