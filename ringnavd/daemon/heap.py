"""Stops glibc's allocator from holding memory that the daemon has freed. With another C library it does nothing."""

import ctypes
import mmap
import time

M_ARENA_MAX = -8
TRIM_EVERY_S = 2.0

_libc = ctypes.CDLL(None)
_trim = getattr(_libc, "malloc_trim", None)


def share_one_pool() -> None:
    """Call it before any thread starts, or that thread keeps a pool of its own."""
    if _trim:
        _libc.mallopt(M_ARENA_MAX, 1)


def own_pages(content: bytes) -> mmap.mmap:
    """A copy outside the heap, for pictures that outlive their frame. In it they would leave megabytes of holes."""
    pages = mmap.mmap(-1, len(content), flags=mmap.MAP_PRIVATE)
    pages.write(content)
    return pages


class Trimmer:
    def __init__(self) -> None:
        self._next_s = 0.0

    def trim_if_due(self) -> None:
        if _trim and (now_s := time.monotonic()) >= self._next_s:
            self._next_s = now_s + TRIM_EVERY_S
            _trim(0)
