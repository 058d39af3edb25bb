"""Outputs that cannot be appended to: rows wait in a spool, and are converted at the end."""
