"""CSS, XPath and JMESPath queries. Start with `selector.py`."""
