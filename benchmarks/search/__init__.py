"""How well and how fast the search of `chaser mcp` works."""
