"""The crawl service behind `chaser serve`. Its interface is HTTP: nothing here is public."""
