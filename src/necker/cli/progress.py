"""A progress bar on standard error, drawn only on a terminal and only for work that lasts."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Show = Callable[[str, float | None], None]
# Importing Rich would add a fifth to a short run.
_DELAY_SECONDS = 0.5


@contextmanager
def progress_bar(status: str = "starting (the first run also compiles)") -> Iterator[Show]:
    """Yield `show(status, fraction)`, where a fraction of None means that the end is unknown."""
    latest: tuple[str, float | None] = status, None

    def show(status: str, fraction: float | None) -> None:
        nonlocal latest
        latest = status, fraction

    if not sys.stderr.isatty():
        yield show
        return
    done = threading.Event()
    painter = threading.Thread(target=_paint, args=(lambda: latest, done), daemon=True)
    painter.start()
    try:
        yield show
    finally:
        done.set()
        painter.join()


def _paint(latest: Callable[[], tuple[str, float | None]], done: threading.Event) -> None:
    began = time.monotonic()
    if done.wait(_DELAY_SECONDS):
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    with Progress(
        BarColumn(bar_width=30),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        auto_refresh=False,
        transient=True,
        redirect_stdout=False,
        get_time=time.monotonic,
    ) as bar:
        bar.console.show_cursor()  # after a kill, nothing would bring it back
        task = bar.add_task(latest()[0], total=None)
        bar.tasks[0].start_time = began
        while not done.wait(0.1):
            status, fraction = latest()
            # Rich stops the clock of a task that it believes finished.
            total, share = None if fraction is None else 1.0, min(fraction or 0.0, 0.999)
            bar.update(task, description=status, total=total, completed=share, refresh=True)
