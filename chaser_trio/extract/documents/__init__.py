"""PDF, Office, OpenDocument, EPUB, Markdown and plain text, read as pages.

A document is converted to plain HTML, so all that reads a page reads it too. `kinds.py` knows one,
`conversion.py` starts a process for it, and `child.py` is that process. Only the child imports a
converter, so a file that crashes or stalls one costs nothing but itself.
"""
