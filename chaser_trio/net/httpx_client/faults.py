"""What httpx and the libraries under it raise, as faults."""

import os
import ssl
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from socket import gaierror

import h2.exceptions
import httpx
import socksio

from chaser_trio.net.sockets.descriptors import OutOfDescriptors, is_exhaustion
from chaser_trio.policy.faults import Fault, FetchError
from chaser_trio.urls import without_password

# The first match counts.
FAULTS: dict[type[Exception], Fault] = {
    httpx.ProxyError: Fault.PROXY,
    httpx.ConnectError: Fault.CONNECT,
    httpx.TimeoutException: Fault.TIMEOUT,
    httpx.DecodingError: Fault.BAD_ENCODING,
    httpx.RequestError: Fault.NETWORK,
    httpx.InvalidURL: Fault.NETWORK,
    h2.exceptions.H2Error: Fault.NETWORK,
    socksio.ProtocolError: Fault.PROXY,
    gaierror: Fault.DNS,
    ssl.SSLCertVerificationError: Fault.TLS,
    TimeoutError: Fault.TIMEOUT,
    OSError: Fault.NETWORK,
    UnicodeError: Fault.NETWORK,  # a host name that browsers take and IDNA 2008 does not
    OverflowError: Fault.NETWORK,  # a name that is too long for SOCKS
}


def fault_of(error: BaseException) -> FetchError:
    """httpx has one error for all that keeps it from connecting; the cause tells them apart."""
    told = error
    for cause in causes(error) if isinstance(error, httpx.ConnectError) else ():
        if isinstance(cause, gaierror | ssl.SSLCertVerificationError):
            told = cause
    fault = next(fault for kind, fault in FAULTS.items() if isinstance(told, kind))
    return FetchError(fault, detail_of(error))


@contextmanager
def translated(judge: Callable[[Exception], FetchError] = fault_of) -> Iterator[None]:
    """Raise `FetchError` in place of their errors, which may hold a password."""
    try:
        yield
    except tuple(FAULTS) as error:
        if any(map(is_exhaustion, causes(error))):
            raise OutOfDescriptors from None
        raise judge(error) from None


def detail_of(error: BaseException) -> str:
    """httpx often has no words of its own, so the system's come first."""
    for cause in causes(error):
        if isinstance(cause, OSError) and cause.strerror:
            is_numbered = cause.errno and not isinstance(cause, ssl.SSLError | gaierror)
            return os.strerror(cause.errno or 0) if is_numbered else cause.strerror
    return without_password(str(error) or type(error).__name__)


def causes(error: BaseException) -> Iterator[BaseException]:
    """The error, and all that led to it."""
    yield error
    if isinstance(error, BaseExceptionGroup):
        for each in error.exceptions:
            yield from causes(each)
    elif below := error.__cause__ or error.__context__:
        yield from causes(below)
