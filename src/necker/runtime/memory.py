"""How much memory there is, so that a job too large for it is refused before it starts."""

import os
from contextlib import suppress
from functools import cache
from pathlib import Path


@cache
def machine_memory() -> int:
    """The bytes that the machine, or its container, has."""
    total = 8 << 30
    with suppress(AttributeError, ValueError, OSError):
        total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    for name in ("memory.max", "memory/memory.limit_in_bytes"):
        with suppress(ValueError, OSError):
            total = min(total, int(Path("/sys/fs/cgroup", name).read_text()))
    return total


def check_memory(
    needed: float, job: str, there: float | None = None, place: str = "machine"
) -> None:
    """Refuse a `job` that needs more bytes than are `there`, by default on this machine."""
    there = machine_memory() if there is None else there
    if needed > there:
        sizes = f"about {needed / 1e9:,.1f} GB of memory, and this {place} has {there / 1e9:,.1f}"
        raise ValueError(f"{job} would need {sizes}")
