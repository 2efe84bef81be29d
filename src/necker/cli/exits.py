"""Exit codes, and the turning of errors into one message and a code."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from click.exceptions import Exit

import necker
from necker.cli.printing import complain
from necker.interrupts import INTERRUPTED as INTERRUPTED

BAD_INPUT = 2
NOT_MIXED = 3


def stop(message: str, code: int) -> NoReturn:
    """End the command with a message on standard error."""
    complain(message)
    raise Exit(code)


@contextmanager
def guarded() -> Iterator[None]:
    """Have bad input and doubt end a command without a traceback."""
    try:
        yield
    except Exit:
        raise
    except (Exception, KeyboardInterrupt) as error:
        if (ending := _ending(error)) is None:
            raise
        stop(*ending)


def _ending(error: BaseException) -> tuple[str, int] | None:
    # A library may fail as it tidies up after Ctrl-C.
    cause: BaseException | None = error
    while cause and not isinstance(cause, KeyboardInterrupt):
        cause = cause.__context__
    if cause:
        return "interrupted", INTERRUPTED
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}", BAD_INPUT
    if isinstance(error, OSError | ValueError | EOFError):
        return str(error), BAD_INPUT
    if isinstance(error, MemoryError):
        return "there is not enough memory for this input", BAD_INPUT
    if isinstance(error, necker.NotMixedError):
        return f"{str(error).rstrip('.')}. Nothing was written to -o.", NOT_MIXED
    return None
