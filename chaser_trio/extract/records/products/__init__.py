"""The product of a page.

Markup is often stale, or that of a related product, and a reader sees many amounts besides the
price. So markup counts only if it names the page's own product, and an amount that both have wins
over one that only either has. `evidence.py` gathers what is `marked_up` and what is `shown`,
`kind.py` says whether that makes the page a product's, and `reader.py` fills in the fields.
"""
