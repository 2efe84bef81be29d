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

# The exit code of a command that Ctrl-C has ended.
INTERRUPTED = 130
Handler = Callable[[int, FrameType | None], None]
_PENDING = threading.Lock()
# The signal that first interrupted the work.
_cause: int | None = None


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


def interrupting() -> list[int]:
    """The signals that would now raise KeyboardInterrupt in this thread.

    SIGTERM is among them only after `install_handlers`, so a host program keeps its own handler.
    """
    numbers: list[int] = []
    if threading.current_thread() is not threading.main_thread():
        return numbers
    if signal.getsignal(signal.SIGINT) in (signal.default_int_handler, _raise_after_imports):
        numbers.append(signal.SIGINT)
    if _cause is None and signal.getsignal(signal.SIGTERM) is _raise_after_imports:
        numbers.append(signal.SIGTERM)
    return numbers


@contextmanager
def holding_interrupts() -> Iterator[None]:
    """As `holding`, for Ctrl-C, and for SIGTERM if necker handles it."""
    with holding(*{signal.SIGINT, *interrupting()}):
        yield


def install_handlers() -> None:
    """For a program: have Ctrl-C and SIGTERM raise KeyboardInterrupt, where that is passed on.

    An import may turn it into another error or print it, and a destructor swallows it. A signal
    that the process was started to ignore stays ignored.
    """
    global _cause
    _cause = None
    if signal.SIGINT in interrupting():
        signal.signal(signal.SIGINT, _raise_after_imports)
    if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
        signal.signal(signal.SIGTERM, _raise_after_imports)
    sys.unraisablehook = _unraisable


def record(number: int) -> None:
    """Note that this signal has interrupted the work."""
    global _cause
    _cause = _cause or number


def cause() -> int:
    """The signal that first interrupted the work; by default, SIGINT."""
    return _cause or signal.SIGINT


def _raise_after_imports(number: int, frame: FrameType | None) -> None:
    # SIGTERM may come twice, to the process and to its group. One who insists sends SIGKILL.
    if number == signal.SIGTERM and _cause is not None:
        return
    while frame and not frame.f_code.co_filename.startswith("<frozen importlib."):
        frame = frame.f_back
    if not frame:
        record(number)
        raise KeyboardInterrupt
    _interrupt_soon(number)


def _unraisable(event: Any) -> None:
    global _cause
    # Any other is a destructor repeating an error that has been reported, such as a full disk.
    if event.exc_type is KeyboardInterrupt:
        number = cause()
        _cause = None
        _interrupt_soon(number)


def _interrupt_soon(number: int) -> None:
    def interrupt() -> None:
        time.sleep(0.002)
        _PENDING.release()
        interrupt_main(signal.Signals(number))

    # Signals that come while one waits count as that one.
    if _PENDING.acquire(blocking=False):
        start_new_thread(interrupt, ())  # takes no lock that the interrupted code might hold
