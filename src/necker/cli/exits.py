"""Exit codes, and the turning of errors into one message and a code."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any, NoReturn

import typer

from necker.cli.printing import printable

BAD_INPUT = 2
NOT_MIXED = 3
INTERRUPTED = 130


def stop(message: str, code: int) -> NoReturn:
    """End the command with a message on standard error."""
    print("necker:", "\n".join(map(printable, message.split("\n"))), file=sys.stderr)
    raise typer.Exit(code)


def guarded(command: Callable[..., None]) -> Callable[..., None]:
    """Wrap a command so that bad input and Ctrl-C end it without a traceback."""

    @wraps(command)
    def run(*args: Any, **options: Any) -> None:
        try:
            command(*args, **options)
        except BrokenPipeError:
            raise  # Typer ends quietly when the reader of a pipe has left
        except OSError as error:
            stop(f"{error.filename}: {error.strerror}" if error.filename else str(error), BAD_INPUT)
        except ValueError as error:
            stop(str(error), BAD_INPUT)
        except MemoryError:
            stop("there is not enough memory for this input", BAD_INPUT)
        except KeyboardInterrupt:
            stop("interrupted", INTERRUPTED)

    return run
