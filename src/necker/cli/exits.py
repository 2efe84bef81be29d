"""Exit codes, and the turning of errors into one message and a code."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from click.exceptions import Exit

import necker
from necker.cli.printing import complain

BAD_INPUT = 2
NOT_MIXED = 3
INTERRUPTED = 130


def stop(message: str, code: int) -> NoReturn:
    """End the command with a message on standard error."""
    complain(message)
    raise Exit(code)


@contextmanager
def guarded() -> Iterator[None]:
    """Have bad input and doubt end a command without a traceback."""
    try:
        yield
    except OSError as error:
        stop(f"{error.filename}: {error.strerror}" if error.filename else str(error), BAD_INPUT)
    except (ValueError, EOFError) as error:
        stop(str(error), BAD_INPUT)
    except MemoryError:
        stop("there is not enough memory for this input", BAD_INPUT)
    except KeyboardInterrupt:
        stop("interrupted", INTERRUPTED)
    except Exit:
        raise
    except RuntimeError as error:
        if not isinstance(error, necker.NotMixedError):
            raise
        stop(f"{str(error).rstrip('.')}. Nothing was written to -o.", NOT_MIXED)
