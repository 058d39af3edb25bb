"""The TLS settings of a crawl."""

import ssl
from pathlib import Path

from chaser_trio.errors import SettingsError


class Contexts:
    """Built on first use, since loading the authorities takes longer than many fetches."""

    def __init__(self, verify: bool | Path) -> None:
        self._verify = verify
        self._built: dict[bool, ssl.SSLContext] = {}

    def get(self, *, http2: bool) -> ssl.SSLContext:
        """The context that offers HTTP/2, or the one that does not."""
        if http2 not in self._built:
            context = self._built[http2] = self._build()
            context.set_alpn_protocols(["h2", "http/1.1"] if http2 else ["http/1.1"])
        return self._built[http2]

    def _build(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        # As in curl, a trusted certificate need not be a root.
        context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        if isinstance(self._verify, Path):
            _trust(context, self._verify)
        elif self._verify:
            import certifi

            context.load_verify_locations(certifi.where())
            context.load_default_certs()
        else:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        return context


def _trust(context: ssl.SSLContext, path: Path) -> None:
    try:
        context.load_verify_locations(path)
    except OSError as error:
        cause = "it is no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
        raise SettingsError(f"the setting verify: cannot use {str(path)!r}: {cause}") from None
