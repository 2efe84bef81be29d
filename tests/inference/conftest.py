import pytest

from necker.inference import sampling
from necker.inference.request import DEFAULT_SECONDS
from necker.runtime.scheduler import Scheduler


@pytest.fixture
def work_clock(monkeypatch):
    """Call it with nominal seconds: the default time then ends after that work, on any machine."""
    schedulers = []

    def watched(budget):
        schedulers.append(Scheduler(budget))
        return schedulers[-1]

    def start(work):
        def clock():
            return DEFAULT_SECONDS / work * sum(sum(x.spent.values()) for x in schedulers)

        monkeypatch.setattr(sampling, "Scheduler", watched)
        monkeypatch.setattr("necker.runtime.budget.working_time", clock)

    return start
