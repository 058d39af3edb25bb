"""Cuts what a server sends into HTTP/2 frames (RFC 9113, 4.1). No I/O.

h2 spends far more on a frame than on its bytes, and nginx sends a frame for each 8 KiB. So plain
DATA frames of one stream that have arrived together are given out as one.
"""

import h2.exceptions

HEADER_BYTES = 9
MAX_FRAME_BYTES = 16_384  # that a server may send, since no other size is announced
MAX_JOINED_BYTES = (1 << 24) - 1

_PLAIN_DATA = b"\0\0"  # the type DATA, and no flags


class FrameReader:
    """Holds no more than one unfinished frame, once `next_frame` has given out the others."""

    def __init__(self) -> None:
        self._received = bytearray()

    def feed(self, data: bytes) -> None:
        """Take the next bytes."""
        self._received += data

    def next_frame(self) -> bytes | None:
        """None until one is whole. Raises h2's error for one that is too large."""
        if not (end := self._end_of_frame(0)):
            return None
        received = self._received
        kind, payloads = received[3:HEADER_BYTES], [received[HEADER_BYTES:end]]
        while kind.startswith(_PLAIN_DATA) and received.startswith(kind, end + 3):
            if not 0 < (next_end := self._end_of_frame(end)) <= MAX_JOINED_BYTES:
                break
            payloads.append(received[end + HEADER_BYTES : next_end])
            end = next_end
        del received[:end]
        return b"".join([sum(map(len, payloads)).to_bytes(3), kind, *payloads])

    def _end_of_frame(self, start: int) -> int:
        if len(self._received) < start + HEADER_BYTES:
            return 0
        if (length := int.from_bytes(self._received[start : start + 3])) > MAX_FRAME_BYTES:
            raise h2.exceptions.FrameTooLargeError(f"a frame of {length} bytes")
        end = start + HEADER_BYTES + length
        return end if end <= len(self._received) else 0
