"""The state machine alone: no loop, no store and no network, and results in any order."""

import pickle
import random
from collections import Counter

import pytest
from msgspec.structs import replace

from chaser_trio import Response, Retry, Skip, Trapper, urls
from chaser_trio.actors import messages as m
from chaser_trio.config import CrawlConfig
from chaser_trio.frontier import kinds
from chaser_trio.frontier.lifecycle import (
    AwaitRobots,
    Blame,
    Deliver,
    Due,
    IfFirstToLand,
    IfUnderHostLimit,
    Redirect,
    Requeue,
    Result,
    Send,
    when_due,
    when_fetched,
)
from chaser_trio.frontier.robots import Robots, robots_file, robots_request
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.policy.outcome import Attempt
from chaser_trio.policy.retry import MAX_RESENDS
from chaser_trio.policy.throttle import ThrottleState
from chaser_trio.settings.fields import Settings
from chaser_trio.trappers.driver import driver_for
from tests.support.redis import queued

ORIGINS = ["https://a.example", "https://b.example", "http://a.example"]
PATHS = ["/", "/1", "/2", "/3", "/no"]
FAULTS = [Fault.DNS, Fault.CONNECT, Fault.TLS, Fault.NETWORK, Fault.STALE, Fault.TIMEOUT]


def config_with(**given):
    settings = Settings(**given)
    return CrawlConfig.make(settings, [driver_for(Trapper()).config(settings)])


def answer(sent, status, *, error=None, body=b"", **headers):
    response = Response(url=sent.url, status=status, headers=headers, body=body)
    attempt = Attempt(sent_at=0, status=status)
    return Result(
        queued=sent, request=sent.request(), attempt=attempt, response=response, error=error
    )


def failure(sent, fault):
    error = FetchError(fault)
    attempt = Attempt(fault=fault, unsent=error.unsent)
    return Result(queued=sent, request=sent.request(), attempt=attempt, error=error)


class Model:
    """Carries out the machine's steps on plain lists, and answers at random."""

    def __init__(self, rng):
        self.rng = rng
        self.config = config_with(
            max_retries=rng.choice([0, 3]),
            max_redirects=rng.choice([0, 2, 20]),
            obey_robots=rng.random() < 0.8,
            max_pages_per_host=rng.choice([None, 3]),
        )
        methods = ["GET", "GET", "POST"]
        self.queue = [queued(o + p, method=rng.choice(methods)) for o in ORIGINS for p in PATHS]
        self.made = [each.key for each in self.queue]
        self.in_flight, self.robots, self.awaited, self.landed = [], {}, set(), set()
        self.ends, self.taken = [], {}

    def run(self):
        for _ in range(20_000):
            ready = [each for each in self.queue if not self._waits(each)]
            if not (ready or self.in_flight):
                return
            chosen = self.rng.choice(ready + self.in_flight)
            if chosen in self.in_flight:
                self.in_flight.remove(chosen)
                blame = Blame(on_host=self.rng.random() < 0.05)
                self._take(when_fetched(self.config, self._result(chosen), blame))
            else:
                self.queue.remove(chosen)
                self._take(when_due(self.config, self._due(chosen)))
        pytest.fail("it never ends")

    def _waits(self, request):
        return request.kind.waits_for_robots and urls.origin_of(request.url) in self.awaited

    def _due(self, request):
        odd = [ThrottleState(down_until=4e9), ThrottleState(silences=99)]
        throttle = self.rng.choice(odd + [ThrottleState()] * 30)
        obeys = self.config.settings.obey_robots and request.kind.waits_for_robots
        robots = self.robots.get(urls.origin_of(request.url)) if obeys else None
        changed = self.rng.random() < 0.05
        return Due(queued=request, throttle=throttle, robots=robots, delay_changed=changed)

    def _result(self, sent):
        rng, elsewhere = self.rng, self.rng.choice(ORIGINS) + self.rng.choice(PATHS)
        return rng.choice(
            [
                answer(sent, 200, body=b"User-agent: *\nDisallow: /no"),
                answer(sent, rng.choice([204, 404, 429, 500, 503])),
                answer(sent, rng.choice([301, 307]), location=elsewhere),
                answer(sent, 302, location=rng.choice([elsewhere, "ftp://a.example/"])),
                answer(sent, 200, error=rng.choice([Skip("hook"), Retry("hook"), KeyError()])),
                failure(sent, rng.choice(FAULTS)),
                Result(queued=sent, request=sent.request().replace(url=elsewhere)),
            ]
        )

    def _take(self, step):
        match step:
            case IfUnderHostLimit(then, otherwise):
                holders = self.taken.setdefault(then.queued.host, set())
                if len(holders) < 3:
                    holders.add(then.queued.key)
                self._take(then if then.queued.key in holders else otherwise)
            case IfFirstToLand(key, then, otherwise):
                self._take(otherwise if key in self.landed else then)
                self.landed.add(key)
            case Send(request):
                self.in_flight.append(request)
            case Requeue(request):
                self.queue.append(request)
            case AwaitRobots(request):
                self.queue.append(request)
                self.awaited.add(urls.origin_of(request.url))
                self._make(robots_request(request))
            case Redirect(request, outcome, hop):
                self.ends.append((request, outcome))
                self._make(hop)
            case Deliver(request, outcome, result):
                self.ends.append((request, outcome))
                if request.kind is kinds.ROBOTS:
                    file = robots_file(outcome, result and result.response, 0, 4e9)
                    self.robots[request.state.robots_for] = Robots(file, "bot")
                    self.awaited.remove(request.state.robots_for)
            case _:
                pytest.fail(f"{step} is no step")

    def _make(self, request):
        self.made.append(request.key)
        self.queue.append(request)


@pytest.mark.parametrize("seed", range(60))
def test_whatever_the_order_of_results_each_request_ends_once_with_a_named_outcome(seed):
    model = Model(random.Random(seed))
    model.run()
    assert (model.queue, model.awaited) == ([], set())
    assert Counter(request.key for request, _ in model.ends) == Counter(model.made)
    for request, outcome in model.ends:
        assert bool(outcome.reason) == (outcome.state in ("failed", "skipped"))
        assert request.state.attempts <= model.config.settings.max_retries
        assert request.state.resends <= MAX_RESENDS
        if outcome.state == "done" and request.kind.is_page and model.config.settings.obey_robots:
            assert urls.origin_of(request.url) in model.robots
    pages = [request.landed for request, _ in model.ends if request.landed]
    assert len(pages) == len(set(pages))


def test_a_result_that_was_never_sent_costs_nothing():
    sent = queued("https://a.example/")
    step = when_fetched(config_with(), Result(queued=sent, request=sent.request()), Blame())
    assert step == Requeue(sent)


def test_a_skip_of_the_users_own_is_no_duplicate_whatever_it_says():
    result = answer(queued("https://a.example/"), 200, error=Skip("duplicate"))
    assert not when_fetched(config_with(), result, Blame()).outcome.is_duplicate


def test_messages_can_cross_to_another_process():
    sent = queued("https://a.example/", meta={"n": 1}, callback="book")
    page = m.Page.of(when_fetched(config_with(), answer(sent, 200, body=b"<p>hi"), Blame()))
    copy = pickle.loads(pickle.dumps(page))
    assert copy.response.body == b"<p>hi"
    assert replace(copy, response=None) == replace(page, response=None)
    for message in (m.Lease(queued=sent), m.Seeds([sent]), m.Claims("me", [(["a"], "b")])):
        assert pickle.loads(pickle.dumps(message)) == message
