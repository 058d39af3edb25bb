"""`chaser mcp`: five tools through which an agent reads a page, or crawls a site and searches it.

`server.py` has the tools as the agent sees them. `reading.py` answers `read` and `extract`. A named
crawl is a folder (`folder.py`) with a state and an index of sections (`index.py`, `queries.py`);
`crawls.py` runs it and `reports.py` describes it. `web.py` makes every engine, and `pace.py` lets
them all take turns at a host. `hidden.py` and `replies.py` decide what may reach the agent.

No server owns the data folder. What servers share is in files, and a lock dies with its process.
"""
