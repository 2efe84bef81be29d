"""The command line: parse, call, print.

Command modules import NumPy and the rest inside their functions, so that `--help` is instant.
They are built on Click, since Typer imports Pydantic, which takes a fifth of a short run.
"""

import atexit
import gc
import os
import signal
import sys
from typing import NoReturn

from necker import interrupts
from necker.interrupts import INTERRUPTED


def main() -> NoReturn:
    """Run the command that the arguments name, as a process's whole work."""
    interrupts.install_handlers()
    # Imports leave so many objects that collecting them would be a quarter of a short run.
    gc.set_threshold(500_000)
    try:
        from necker.cli.commands import run

        code = run()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        print("necker: interrupted", file=sys.stderr)
        code = INTERRUPTED
    if code == INTERRUPTED:
        code = 128 + interrupts.cause()  # as a shell reports a death by that signal
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(code)  # taking the imported modules apart would take longer than many a job
