"""Whether a page is one article, and its title, authors and dates."""
