"""Keep Ctrl-C and other signals away from code that cannot survive them."""

import signal
import sys
import threading
import time
from _thread import interrupt_main, start_new_thread
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

Handler = Callable[[int, FrameType | None], None]
_PENDING = threading.Lock()


@contextmanager
def handling(numbers: Iterable[int], handler: Handler) -> Iterator[None]:
    """Give these signals to `handler` during the block. Only the main thread ever sees one."""
    before = {}
    try:
        with suppress(ValueError):  # raised in any other thread
            # None stands for a handler that C code set, which could not be put back.
            for number in (n for n in numbers if signal.getsignal(n) is not None):
                before[number] = signal.signal(number, handler)
        yield
    finally:
        for number, old in before.items():
            signal.signal(number, old)


@contextmanager
def holding(*numbers: int) -> Iterator[None]:
    """Let these signals take effect only once the block has ended."""
    caught: list[int] = []
    try:
        with handling(numbers, lambda number, _: caught.append(number)):
            yield
    finally:
        for number in caught:
            signal.raise_signal(number)


def raises_on_ctrl_c() -> bool:
    """Whether Ctrl-C would now raise KeyboardInterrupt in this thread."""
    plain = signal.getsignal(signal.SIGINT) in (signal.default_int_handler, _raise_after_imports)
    return plain and threading.current_thread() is threading.main_thread()


def tame_ctrl_c() -> None:
    """For a program: have Ctrl-C raise KeyboardInterrupt only where that is passed on.

    An import may turn it into another error or print it, and a destructor swallows it.
    """
    if raises_on_ctrl_c():
        signal.signal(signal.SIGINT, _raise_after_imports)
    sys.unraisablehook = _unraisable


def _raise_after_imports(_: int, frame: FrameType | None) -> None:
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib."):
        frame = frame.f_back
    if not frame:
        raise KeyboardInterrupt
    _interrupt_soon()


def _unraisable(event: Any) -> None:
    # Any other is a destructor repeating an error that has been reported, such as a full disk.
    if event.exc_type is KeyboardInterrupt:
        _interrupt_soon()


def _interrupt_soon() -> None:
    def interrupt() -> None:
        time.sleep(0.002)
        _PENDING.release()
        interrupt_main()

    # Presses that come while one waits count as that one.
    if _PENDING.acquire(blocking=False):
        start_new_thread(interrupt, ())  # takes no lock that the interrupted code might hold
