"""What the frontier decides, with no I/O: what gets in, what goes next, and how it ends."""
