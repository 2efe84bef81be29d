"""A clock that stands still while any thread compiles a kernel or loads one from the cache."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event


class _Clock(event.Listener):
    """Hears each request for Numba's compiler lock, and each release of it."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.compiling: list[int] = []
        # The time at which the clock stopped, if it has, and the seconds that it lost before.
        # They change as one, so that a reader needs no lock.
        self.state: tuple[float | None, float] = None, 0.0

    def on_start(self, _: event.Event) -> None:
        with self.lock:
            if not self.compiling:
                self.state = time.perf_counter(), self.state[1]
            self.compiling.append(threading.get_ident())

    def on_end(self, _: event.Event) -> None:
        with self.lock:
            if (thread := threading.get_ident()) in self.compiling:
                self.compiling.remove(thread)
            stopped, lost = self.state
            if stopped is not None and not self.compiling:
                self.state = None, lost + time.perf_counter() - stopped


_CLOCK = _Clock()
event.register("numba:compiler_lock", _CLOCK)


def working_time() -> float:
    """Seconds on a clock that stands still during compilation."""
    stopped, lost = _CLOCK.state
    return (time.perf_counter() if stopped is None else stopped) - lost


@contextmanager
def off_the_clock() -> Iterator[None]:
    """Count this, such as the first import of a large library, as compilation."""
    _CLOCK.on_start(None)
    try:
        yield
    finally:
        _CLOCK.on_end(None)


def forget_other_threads() -> None:
    """After a fork, stop waiting for threads that the child does not have."""
    _CLOCK.lock = threading.RLock()
    _CLOCK.compiling = [thread for thread in _CLOCK.compiling if thread == threading.get_ident()]
