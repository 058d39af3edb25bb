"""How long a coroutine keeps the event loop, which its waits do not."""

import time
import types
from collections.abc import Callable, Coroutine, Generator
from typing import cast


class Stopwatch:
    """Adds up `seconds` over the coroutines that it runs."""

    seconds = 0.0

    @types.coroutine
    def run(self, coroutine: Coroutine[object, object, None]) -> Generator[object, object, None]:
        """Await it, as `await` does, and time each of its steps."""
        resume: Callable[[object], object] = coroutine.send
        value: object = None
        while True:
            started = time.perf_counter()
            try:
                awaited = resume(value)
            except StopIteration:
                return
            finally:
                self.seconds += time.perf_counter() - started
                value = None  # an error would keep this frame, and so the page, in a cycle
            try:
                resume, value = coroutine.send, (yield awaited)
            except BaseException as error:
                resume, value = cast(Callable[[object], object], coroutine.throw), error
