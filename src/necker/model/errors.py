"""The errors that necker raises in place of an answer that it cannot give."""

from collections.abc import Mapping
from typing import Any


class ImpossibleError(ValueError):
    """No state satisfies the hard constraints together with the evidence."""


def impossible(given: Mapping | None, detail: str = "") -> ImpossibleError:
    """The error for a network in which every state that agrees with `given` is forbidden."""
    if given:
        return ImpossibleError(f"the evidence is impossible: its probability is zero{detail}")
    return ImpossibleError(f"the model is impossible: every state has probability zero{detail}")


class NotMixedError(RuntimeError):
    """Time ran out before sampling passed its checks. `result` holds the untrusted estimate."""

    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result
