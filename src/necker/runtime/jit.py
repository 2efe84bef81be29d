"""Compile kernels with Numba, cache them safely, and keep compilation off the clock."""

import os
from collections.abc import Callable
from typing import Any

from numba import njit
from numba.core.compiler_lock import global_compiler_lock

from necker.interrupts import holding_interrupts
from necker.runtime.clock import forget_other_threads
from necker.runtime.kernel_cache import KernelCache

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile `function` on first call, without the GIL, and cache it where that is possible."""
    compiled = njit(**_OPTIONS, **options)(function)
    if compiled is not function:  # as it is under NUMBA_DISABLE_JIT
        compiled._cache = KernelCache(function)
        # This would search every installed package for extensions, which no kernel uses.
        compiled._compilation_chain_init_hook = lambda: None
        # LLVM calls back into Python, where a KeyboardInterrupt is lost along with the code.
        compiled.compile = holding_interrupts()(compiled.compile)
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


# A fork waits for any thread that is compiling, whose lock the child could never take.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=forget_other_threads)
    os.register_at_fork(
        before=global_compiler_lock.acquire,
        after_in_parent=global_compiler_lock.release,
        after_in_child=global_compiler_lock.release,
    )
