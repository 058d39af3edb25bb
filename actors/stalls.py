"""Reaching a callback that blocks the event loop, as in `time.sleep` or a regular expression."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from chaser_trio.actors.watchdog import check_blocking_call

SECONDS_BETWEEN_CHECKS = 2


def _check(*_: object) -> None:
    check_blocking_call()


@contextmanager
def checking_blocked_calls() -> Iterator[None]:
    """Let the watchdog look at the running code now and then, unless the user's code has SIGALRM.

    A regular expression keeps every other thread from running, so a signal is the only way in.
    """
    if sys.platform == "win32" or signal.getsignal(signal.SIGALRM) is not signal.SIG_DFL:
        yield
        return
    signal.signal(signal.SIGALRM, _check)
    signal.setitimer(signal.ITIMER_REAL, SECONDS_BETWEEN_CHECKS, SECONDS_BETWEEN_CHECKS)
    try:
        yield
    finally:
        if signal.getsignal(signal.SIGALRM) is _check:
            signal.setitimer(signal.ITIMER_REAL, 0)
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
