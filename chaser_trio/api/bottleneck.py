"""What limits a running crawl, in a sentence."""

from chaser_trio.stats import Stats

_FULL = 0.9


def bottleneck(stats: Stats) -> str:
    # A slow pipeline fills the parser's channel as well, so it is asked about first.
    if stats.channels.get("pipeline", 0) >= _FULL:
        return "The pipeline is the bottleneck: pages wait to be written."
    if stats.channels.get("parser", 0) >= _FULL:
        return "The parser is the bottleneck: pages wait for their callbacks."
    host = "this host" if len(stats.busiest_hosts) <= 1 else "each host"
    wait = stats.next_request_in or 0
    when = f": the next request goes in {wait:,.0f} s" if wait >= 1 else ""
    match stats.limited_by:
        case "retry":
            return f"Waiting to try again, since the site gave no answer or an error{when}."
        case "host delay":
            return f"Waiting on {host}'s delay{when}."
        case "host concurrency":
            return f"Waiting for answers: {host} has all the requests that host_concurrency allows."
        case "concurrency":
            return "Waiting for answers: every slot that concurrency allows is in use."
        case "backpressure":
            return "Fetching has run ahead, and waits for callbacks and the pipeline."
        case "stopping":
            return "Finishing the pages in progress."
    if stats.pending:
        return "Fetching: nothing holds it back."
    return "Nothing is queued: waiting for seeds, or for links from the pages in progress."
