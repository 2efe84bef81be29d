"""The command line: parse, call, print.

Command modules import NumPy and the rest inside their functions, so that `--help` is instant.
"""

import atexit
import gc
import os
import signal
import sys
from typing import NoReturn

from necker.interrupts import tame_ctrl_c


def main() -> NoReturn:
    """Run the command that the arguments name, as a process's whole work."""
    tame_ctrl_c()
    # Imports leave so many objects that collecting them would be a quarter of a short run.
    gc.set_threshold(500_000)
    try:
        from necker.cli.commands import run

        code = run()
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    except KeyboardInterrupt:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        print("necker: interrupted", file=sys.stderr)
        code = 130
    atexit._run_exitfuncs()
    sys.stdout.flush()
    os._exit(code)  # taking the imported modules apart would take longer than many a job
