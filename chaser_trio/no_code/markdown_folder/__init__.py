"""`--markdown-dir`: a site as a folder of Markdown files.

`store.py` takes pages from a crawl, and `manifest.py` records them in a hidden file of the folder
and decides which are gone, with `doubts.py`. `files.py` makes the folder agree with that record, by
the names and links of `layout.py`. The files follow from the record alone, so the run after a kill
mends them.
"""
