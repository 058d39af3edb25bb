"""Reading pages: selectors, links, forms, loaders and structured data."""
