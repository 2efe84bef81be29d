"""Share the pyramid's work among threads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from necker.runtime.budget import Budget
from necker.runtime.threads import share_out


@dataclass(frozen=True)
class Workers:
    """The threads of a job, and its budget."""

    threads: int = 1
    budget: Budget = field(default_factory=Budget)

    def run(self, tasks: Sequence[Callable[[], Any]]) -> list[Any]:
        """The result of each task."""
        return share_out(lambda task: task(), tasks, self.threads, self.budget)

    def each(self, work: Callable[[slice], Any], count: int, step: int) -> None:
        """Call `work` on slices of `step` that cover `range(count)`."""
        parts = [slice(start, min(start + step, count)) for start in range(0, count, step)]
        share_out(work, parts, self.threads, self.budget)
