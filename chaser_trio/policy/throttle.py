"""How hard to press one host.

A host that pushes back or slows down first gets fewer requests at once, then longer gaps, and
earns both back with each good answer. One that stops answering is parked, probed for its robots.txt
at doubling intervals, and at last given up for a while, so that its URLs fail at no cost.
"""

from msgspec import Struct
from msgspec.structs import replace

from chaser_trio.policy.faults import Fault
from chaser_trio.policy.outcome import Attempt
from chaser_trio.policy.retry import RetryPolicy

PARKED_AFTER = 8  # tries in a row with no answer
PROBES = 6
GIVEN_UP_SECONDS = 600
MIN_BACKOFF, MAX_BACKOFF = 0.05, 10.0
SLOW_SECONDS = 1.0  # an answer is slow past this, if it is also four times the usual

_SILENCE = frozenset({Fault.DNS, Fault.CONNECT, Fault.TIMEOUT, Fault.NETWORK})
# Against a recovery of 0.9 an answer, these settle where few requests are turned away, and a
# server that fails now and then for other reasons is not driven to the longest gap.
_PUSHBACK = {429: 2.0, 503: 1.4}
_RECOVERY = 0.9


class ThrottleState(Struct, frozen=True, kw_only=True):
    """What has been learnt about a host."""

    crawl_delay: float = 0.0
    crawl_delay_origin: str = ""
    backoff: float = 0.0
    squeeze: float = 1.0  # the share of `host_concurrency` that it gets
    usual_latency: float = 0.0
    silences: int = 0
    down_until: float = 0.0

    @property
    def parked(self) -> bool:
        return self.silences >= PARKED_AFTER

    @property
    def worth_keeping(self) -> bool:
        return bool(self.crawl_delay or self.backoff or self.silences or self.down_until)

    def for_new_run(self) -> "ThrottleState":
        return replace(self, silences=0, down_until=0.0)


class Politeness(Struct, frozen=True, kw_only=True):
    delay: float
    concurrency: int
    obey_crawl_delay: bool
    retry: RetryPolicy

    def gap(self, throttle: ThrottleState) -> float:
        """Least seconds from the start of one request to the start of the next."""
        return max(
            self.delay, throttle.backoff, throttle.crawl_delay if self.obey_crawl_delay else 0
        )

    def slots(self, throttle: ThrottleState) -> int:
        return 1 if throttle.parked else max(1, round(self.concurrency * throttle.squeeze))

    def with_crawl_delay(self, throttle: ThrottleState, origin: str, asked: float) -> ThrottleState:
        """The longest delay among a host's origins holds."""
        delay = min(asked, self.retry.max_wait)
        longer = delay > throttle.crawl_delay
        if longer or (delay < throttle.crawl_delay and origin == throttle.crawl_delay_origin):
            return replace(throttle, crawl_delay=delay, crawl_delay_origin=origin)
        return throttle

    def after(
        self, throttle: ThrottleState, sent_under: ThrottleState, attempt: Attempt, now: float
    ) -> tuple[ThrottleState, float]:
        """The host's new throttle, and the seconds for which it gets no request at all."""
        if attempt.kept:  # the host did answer, until the stream was cut
            return replace(throttle, silences=0), 0.0
        if attempt.fault in _SILENCE:
            return self._after_silence(throttle, sent_under, now)
        if sent_under.parked:
            throttle = replace(throttle, silences=0)
        if attempt.status is None or attempt.sent_at is None:
            return throttle, 0.0
        pause = min(attempt.retry_after or 0.0, self.retry.max_wait)
        if attempt.status in _PUSHBACK:
            return self._after_pushback(throttle, sent_under, _PUSHBACK[attempt.status]), pause
        return self._after_answer(throttle, attempt.took), pause

    def _after_silence(
        self, throttle: ThrottleState, sent_under: ThrottleState, now: float
    ) -> tuple[ThrottleState, float]:
        if throttle.parked and not sent_under.parked:
            return throttle, 0.0  # it was under way already, and is no probe
        throttle = replace(throttle, silences=throttle.silences + 1, squeeze=self._halved(throttle))
        probes = throttle.silences - PARKED_AFTER
        if probes >= PROBES:
            given_up = replace(throttle.for_new_run(), down_until=now + GIVEN_UP_SECONDS)
            return given_up, 0.0
        return throttle, self.retry.wait(probes + 2) if throttle.parked else 0.0

    def _after_pushback(
        self, throttle: ThrottleState, sent_under: ThrottleState, factor: float
    ) -> ThrottleState:
        backoff = throttle.backoff
        if self.slots(sent_under) == 1:
            backoff = min(max(self.gap(sent_under), MIN_BACKOFF) * factor, MAX_BACKOFF)
        return replace(throttle, backoff=backoff, squeeze=self._halved(throttle), silences=0)

    def _after_answer(self, throttle: ThrottleState, took: float) -> ThrottleState:
        usual = throttle.usual_latency or took
        backoff = throttle.backoff * _RECOVERY if throttle.backoff > MIN_BACKOFF else 0.0
        if took > max(SLOW_SECONDS, 4 * usual):
            squeeze = self._halved(throttle)
        else:
            squeeze = throttle.squeeze if backoff else min(1.0, throttle.squeeze + 0.1)
        return ThrottleState(
            crawl_delay=throttle.crawl_delay,
            crawl_delay_origin=throttle.crawl_delay_origin,
            backoff=backoff,
            squeeze=squeeze,
            usual_latency=usual + (took - usual) * 0.02,
        )

    def _halved(self, throttle: ThrottleState) -> float:
        return max(throttle.squeeze / 2, 1 / self.concurrency)
