"""Compile kernels with Numba, cache them safely, and keep compilation off the clock."""

import sys
import time
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

from numba import njit
from numba.core import event

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile `function` on first call, without the GIL, and cache it where that is possible."""
    # Numba's cache misses edits to a callee in another file. It names its files after the
    # function, so a name that carries the callees' checksum makes such edits count.
    function.__qualname__ += f"_{_checksum(function.__module__):08x}"
    compiled = njit(**_OPTIONS, **options)(function)
    with suppress(RuntimeError):  # raised where no folder is writable
        compiled.enable_caching()
    return compiled


def lean_kernel(function: Callable[..., Any]) -> Any:
    """A `kernel` that neither makes nor returns arrays, so that it need not count references.

    Counting costs an atomic operation for each array at each call of an `inlined` function.
    """
    return kernel(function, _nrt=False)


def lean_inlined(function: Callable[..., Any]) -> Any:
    """An `inlined` function that neither makes nor returns arrays; see `lean_kernel`."""
    return inlined(function, _nrt=False)


def inlined(function: Callable[..., Any], **options: Any) -> Any:
    """Compile `function` as a part of the kernels that call it; Python cannot call it."""
    return njit(**_OPTIONS, **options, no_cpython_wrapper=True, forceinline=True)(function)


@cache
def _checksum(name: str) -> int:
    """Checksum of a module's source and of the necker modules that it takes names from."""
    module = sys.modules[name]
    homes = {
        value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", None)
        for value in vars(module).values()
    }
    used = sorted(home for home in homes - {name} if home and home.startswith("necker."))
    source = Path(module.__file__ or "").read_bytes()
    return zlib.crc32(source + repr([_checksum(home) for home in used]).encode())


class _CompileTimer(event.Listener):
    """Total the time during which any thread compiles a kernel or loads one from the cache."""

    def __init__(self) -> None:
        self.total, self.since = 0.0, 0.0
        self.open: list[None] = []

    def on_start(self, _: event.Event) -> None:
        if not self.open:
            self.since = time.perf_counter()
        self.open.append(None)

    def on_end(self, _: event.Event) -> None:
        self.open.pop()
        if not self.open:
            self.total += time.perf_counter() - self.since


_TIMER = _CompileTimer()
event.register("numba:compiler_lock", _TIMER)


def working_time() -> float:
    """Seconds on a clock that stands still during compilation."""
    return (_TIMER.since if _TIMER.open else time.perf_counter()) - _TIMER.total
