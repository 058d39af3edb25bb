"""How the command's process manages its memory. As a library, we leave that to the program."""

import ctypes
import gc
import sys

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # mallopt(3)
_KEPT_BYTES = 32 << 20
_YOUNG_OBJECTS = 5_000  # a turn's pages hold more than Python's 700, and none of it is garbage


def settle() -> None:
    """Call it once the imports are done: what is loaded by then need never be collected."""
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS)
    gc.enable()
    # glibc would give each page's tree back to the kernel, and fault it in again for the next.
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_M_TRIM_THRESHOLD, _KEPT_BYTES)
        mallopt(_M_MMAP_THRESHOLD, _KEPT_BYTES // 8)
