"""Forms, filled in and sent as a browser does it. Start with `submission.py`."""
