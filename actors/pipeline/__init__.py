"""The pipeline: it passes items through the stages, and writes them. Start with `loop.py`."""
