"""Transports: everything between a request and its bytes."""
