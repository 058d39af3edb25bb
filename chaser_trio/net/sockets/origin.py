"""What an origin's connections have learned of it, for the sake of the next ones."""

from msgspec import Struct

MAX_STREAMS = 100  # at once on one connection, where the server sets no lower limit


class OriginProfile(Struct, kw_only=True):
    """The connections to one origin share it, and write to it."""

    http2: bool  # whether to offer it
    max_streams: int = MAX_STREAMS
    # How many requests a connection got before the server turned the rest away.
    max_requests: int | None = None

    @property
    def capacity(self) -> int:
        """How many requests a new connection can be expected to take at once."""
        return min(self.max_streams, self.max_requests or MAX_STREAMS) if self.http2 else 1
