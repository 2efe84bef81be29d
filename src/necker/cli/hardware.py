"""Options that say where a command's work runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

from typer import Option

_PANEL = "Where to run"

Chains = Annotated[
    int | None,
    Option("--chains", metavar="N", min=1, rich_help_panel=_PANEL, help="How wide the job is."),
]
Scheduler = Annotated[
    str | None,
    Option(
        "--scheduler",
        metavar="ADDRESS",
        rich_help_panel=_PANEL,
        help="Share the chains among the workers of this Dask scheduler.",
    ),
]
Device = Annotated[
    str | None,
    Option("--device", metavar="cpu|cuda", rich_help_panel=_PANEL, help="Where chains are swept."),
]


@contextmanager
def arguments(
    chains: int | None, scheduler: str | None, device: str | None
) -> Iterator[dict[str, Any]]:
    """The library's keywords for these options. A connection lasts while they are in use."""
    keywords = {"chains": chains, "device": device}
    if scheduler is None:
        yield keywords
        return
    from necker.engine.cluster import connect

    with connect(scheduler) as client:
        yield keywords | {"executor": client}
