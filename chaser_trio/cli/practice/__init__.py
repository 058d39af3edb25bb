"""The practice site: a small bookshop on loopback, which the manual's examples crawl."""
