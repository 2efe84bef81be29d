"""Share the pyramid's work among threads."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from necker.engine.pacing import Watch
from necker.engine.workers import share_out


@dataclass(frozen=True)
class Workers:
    """The threads of a job, and its watch."""

    threads: int = 1
    watch: Watch = field(default_factory=Watch)

    def run(self, tasks: Sequence[Callable[[], Any]]) -> list[Any]:
        """The result of each task."""
        return share_out(lambda task: task(), tasks, self.threads, self.watch)

    def each(self, work: Callable[[slice], Any], count: int, step: int) -> None:
        """Call `work` on slices of `step` that cover `range(count)`."""
        parts = [slice(start, min(start + step, count)) for start in range(0, count, step)]
        share_out(work, parts, self.threads, self.watch)
