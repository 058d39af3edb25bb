"""Claims: what filters keep in the frontier's store, so that they resume and span workers.

`await claim([(buckets, value), ...])` adds each value to its buckets, on behalf of the current
page. For each it returns what other pages had put there before. A page that is done again after a
kill gets the same answer.
"""

from collections.abc import Awaitable, Callable, Sequence

Claim = tuple[Sequence[str], str]
MakeClaims = Callable[[Sequence[Claim]], Awaitable[list[list[str]]]]
