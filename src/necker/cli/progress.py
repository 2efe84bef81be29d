"""A progress bar on standard error, drawn only on a terminal."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Show = Callable[[str, float | None], None]


@contextmanager
def progress_bar(status: str) -> Iterator[Show]:
    """Yield `show(status, fraction)`, where a fraction of None means that the end is unknown."""
    if not sys.stderr.isatty():
        yield lambda status, fraction: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    bar = Progress(
        BarColumn(bar_width=30),
        TimeElapsedColumn(),
        TextColumn("{task.description}", markup=False),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    task = bar.add_task(status, total=None)

    def show(status: str, fraction: float | None) -> None:
        total = None if fraction is None else 1.0
        # Rich stops the clock of a task that it believes finished.
        bar.update(task, description=status, total=total, completed=min(fraction or 0.0, 0.999))

    with bar:
        yield show
