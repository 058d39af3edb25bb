"""What limits a running crawl, in a sentence."""

from chaser_trio.stats import Stats

_FULL = 0.9


def bottleneck(stats: Stats) -> str:
    # A slow pipeline fills the parser's channel as well, so it is asked about first.
    if stats.channels.get("pipeline", 0) >= _FULL:
        return "Pages come in faster than their items can be saved."
    if stats.channels.get("parser", 0) >= _FULL:
        return "Pages come in faster than they can be read."
    host = "this site" if len(stats.busiest_hosts) <= 1 else "each site"
    wait = stats.next_request_in or 0
    when = f": the next request goes in {wait:,.0f} s" if wait >= 1 else ""
    match stats.limited_by:
        case "retry":
            return f"Waiting to try again, since the site gave no answer or an error{when}."
        case "host delay":
            return f"Waiting between requests, to go easy on {host}{when}."
        case "host concurrency":
            return f"Waiting for answers: {host} is asked for only so many pages at once."
        case "concurrency":
            return "Waiting for answers: this job asks for only so many pages at once."
        case "backpressure":
            return "Waiting until the pages that have come are read and saved."
        case "stopping":
            return "Finishing the pages in progress."
    if stats.pending:
        return "Fetching: nothing holds it back."
    return "Waiting for more addresses to visit."
