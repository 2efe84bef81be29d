"""A command's files: checked before the work, then written all together or not at all."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path

from necker import atomic
from necker.cli.printing import print_rows


def check(outputs: Iterable[Path | None], plot: Path | None, inputs: Iterable[Path | None]) -> None:
    """Refuse outputs, and a chart, that could not be written."""
    if plot:
        from necker.report.plots import check_suffix

        check_suffix(plot)
    atomic.check_outputs([*outputs, plot], inputs)


@contextmanager
def writing(*paths: Path | None, quiet: bool = False) -> Iterator[None]:
    """Publish the files that the block writes, and then name them."""
    with atomic.together():
        yield
    print_rows(("wrote", str(path)) for path in paths if path and not quiet)


def sparing(path: Path) -> Path:
    """Where the result of an interrupted run goes: it must not replace that of a finished one."""
    if not path.is_file():
        return path
    names = (f"{path.stem}-interrupted" + f"-{k}" * (k > 1) for k in count(1))
    return next(spare for spare in map(path.with_stem, names) if not spare.exists())
