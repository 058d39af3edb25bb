"""What a crawl produces, and how such values are told, taken apart and stored."""
