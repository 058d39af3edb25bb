"""The product of a page. `reader.py` weighs what is `marked_up` against what is `shown`."""
