"""The ways in which a fetch ends without a response."""

from enum import StrEnum


class Fault(StrEnum):
    """The value is the reason that users see."""

    DNS = "dns"
    CONNECT = "connect"
    TLS = "tls"  # a certificate or handshake that another try would not mend
    PROXY = "proxy"  # the proxy is unreachable or refuses us: no fault of the host
    NETWORK = "network"  # the connection broke, or the reply was cut short or malformed
    STALE = "stale connection"  # a reused connection closed with no answer; costs no retry
    DESCRIPTORS = "too many open files"  # our own process has run out; costs no retry
    TIMEOUT = "timeout"
    TOO_LARGE = "body too large"
    FILE_TOO_LARGE = "file too large"
    BAD_RANGE = "bad range"  # what came is not the rest of the file, so the next try starts over
    NOT_THE_FILE = "not the file"  # but, say, a maintenance page
    HEADERS_TOO_LARGE = "headers too large"
    BAD_ENCODING = "bad content encoding"
    PRIVATE = "private address"
    NOT_CACHED = "not in cache"
    BROWSER = "browser"  # a page or the browser crashed or hung
    INTERACT = "callback error"  # the trapper's `interact` raised; the cause is chained


class FetchError(Exception):
    """A fetch gave no response. `unsent` is true if the server certainly did not act on it."""

    def __init__(self, fault: Fault, detail: str = "", *, unsent: bool = False) -> None:
        super().__init__(detail or fault.value)
        self.fault = fault
        self.unsent = unsent or fault in (Fault.DNS, Fault.CONNECT, Fault.TLS, Fault.PROXY)
