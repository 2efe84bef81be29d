"""How long to run, and which way: the plans behind `estimate` and `draw`.

Every decision rests on counts of work, in nominal seconds, so a seed gives the same answer on any
number of threads. The clock only ends a run that has used up its time.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from math import ceil

import numpy as np

from necker.engine.gpu import on_gpu, repays_trips
from necker.engine.simd.vectors import LANES
from necker.inference.beliefs import Beliefs, Draws
from necker.inference.importance import FEWEST_ACCEPTED, Weighing
from necker.inference.parallel_tempering.drawing import collect, thinning
from necker.inference.parallel_tempering.estimates import beliefs_of, mixing_of, ratio
from necker.inference.parallel_tempering.focusing import focus, is_worth_focusing
from necker.inference.parallel_tempering.modes import ModeSearch
from necker.inference.parallel_tempering.runs import TEAMS, Plain, Run, Setting, Tempered
from necker.inference.parallel_tempering.starts import Wells, scout
from necker.inference.parallel_tempering.target import Target
from necker.inference.request import Request
from necker.model.arrays import Integers
from necker.model.errors import NotMixedError
from necker.model.network import Network
from necker.runtime.budget import Budget
from necker.runtime.clock import working_time
from necker.runtime.executors import worker_count, workers_for
from necker.runtime.memory import check_memory
from necker.runtime.threads import thread_count

MOST_CHAINS = 65_536
# The standard errors to aim for: of a probability, of log Z, and of log Z for each variable.
GOALS = 0.003, 0.02, 2e-5
# Given `seconds`, the aim is this much finer, and up to this share of them goes towards it.
_FINER, _SHARE_OF_SECONDS = 30, 0.85
# Nominal seconds: the most for precision alone by default; for scouts; the least for a ladder.
_DEFAULT_EFFORT, _SCOUTING, _LEAST_TEMPERING = 10.0, 0.004, 0.02
# Importance sampling has this many nominal seconds before any chain starts.
_FIRST_WEIGHING = 0.2
# Plain sweeps that have not mixed yet get this share of the work that tempering gets.
_PLAIN_SHARE = 1 / 8
# At the least: a team's batches and windows for each unit or pair, and the wirings for each link.
_BYTES_FOR_A_PROBE, _BYTES_FOR_A_LINK = 64, 50
_TOO_FEW = "too few sweeps were done to judge"
_MISSED = "annealing found a deep well that the chains had not weighed"


class _Job:
    """One question's clock, progress reports and runs."""

    def __init__(self, network: Network, request: Request, needs_ladder: bool = False) -> None:
        if (request.chains or 0) > MOST_CHAINS:
            raise ValueError(f"sampling takes at most {MOST_CHAINS:,} chains; got {request.chains}")
        self.request, self.worth, self.work = request, 0.0, 0.0
        self.teams = TEAMS * ceil((request.chains or 1) / (TEAMS * LANES))
        self.seconds = request.allowed
        self.device = request.device if repays_trips(network) else None
        threads = 1 if on_gpu(self.device) else thread_count(request.threads)
        workers = worker_count(request.executor, threads), request.executor
        self.budget = Budget(max(request.deadline - working_time(), 1e-9), self._report, *workers)
        self.weighing = None
        if network.factors and not (on_gpu(self.device) or needs_ladder):
            self.weighing = Weighing(network, request.temperature, request.rng, self.budget)

    def _report(self) -> None:
        self.request.report(self.worth, 1 - max(self.budget.remaining, 0) / self.seconds)

    def rival(self, accepted: float, work: float = 0.0) -> bool:
        """Whether importance sampling can give so many draws in about the chains' `work`."""
        allowed = min(_FIRST_WEIGHING + work, self.seconds / 2)
        return self.weighing is not None and self.weighing.can_give(accepted, allowed)

    def advance(self, run: Run) -> None:
        """One more batch of this run."""
        before = run.work
        run.advance()
        self.work += run.work - before
        self.worth = max(self.worth, run.verdict.effective_draws if run.verdict else 0.0)

    @contextmanager
    def setting(self, network: Network, pairs: Integers | None, finely: bool) -> Iterator[Setting]:
        """Look for wells, and hold the workers."""
        request, budget = self.request, self.budget
        probes = network.size + (0 if pairs is None else len(pairs))
        needed = _BYTES_FOR_A_PROBE * self.teams * probes + _BYTES_FOR_A_LINK * network.graph.links
        check_memory(needed, f"sampling this network with {self.teams * LANES:,} chains")
        target = Target(network, request.temperature, pairs, self.device)
        wells = scout(target, request.rng, budget, _SCOUTING)
        with workers_for(target, budget) as workers:
            yield Setting(target, wells, request.rng, budget, workers, finely)

    def refusal(self, complaint: str, result: Beliefs | Draws | None) -> NotMixedError:
        return NotMixedError(
            f"sampling could not vouch for its answer in {self.seconds:g} s: {complaint}. "
            "Allow more seconds, or use a higher temperature",
            result,
        )


def _complaint(run: Run | None) -> str:
    if run is None or run.verdict is None:
        return _TOO_FEW
    trips = run.verdict.figures.get("round trips", 0)
    return run.verdict.complaint or f"only {trips:.0f} replicas crossed the ladder of temperatures"


def _mixes(plain: Plain | None, ladder: Tempered | None) -> bool:
    """Whether plain sweeps agree among themselves, and with any ladders that agree too."""
    if plain is None or not plain.agrees:
        return False
    if ladder is None or not ladder.agrees:
        return True
    (first, error), (second, other) = (
        ratio(run.window.probes, run.window.allowed[..., None]) for run in (plain, ladder)
    )
    return bool((abs(first - second) <= 7 * np.hypot(error, other) + 0.01).all())


def _crossed(ladder: Tempered) -> bool:
    return ladder.verdict is not None and ladder.agrees and ladder.verdict.travelled


def _outrun(plain: Plain, ladder: Tempered) -> bool:
    """Whether tempering has mixed, and yields more than plain sweeps ever could."""
    if not (plain.verdict and ladder.verdict and _crossed(ladder)):
        return False
    by_plain, by_ladder = (run.cost / run.chains for run in (plain, ladder))
    return by_plain * plain.verdict.memory > by_ladder * ladder.verdict.memory


def estimate(network: Network, request: Request, pairs: Integers | None, curve: bool) -> Beliefs:
    """Marginals, log Z and means by sampling, or `NotMixedError` with them attached."""
    job = _Job(network, request, needs_ladder=curve)
    finer = _FINER if request.seconds else 1
    goals = GOALS[0] / finer, max(GOALS[1], GOALS[2] * len(network.variables)) / finer
    effort = request.seconds * _SHARE_OF_SECONDS if request.seconds else _DEFAULT_EFFORT
    beliefs, complaint = None, _TOO_FEW
    with job.budget as budget:
        # Chains may do far better than a bound that is only just good enough.
        if not job.rival(5 * FEWEST_ACCEPTED):
            with job.setting(network, pairs, finely=False) as setting:
                plan, search = (goals, effort, pairs is not None), ModeSearch(setting)
                beliefs, complaint = _temper(job, setting, search, *plan)
                while complaint == _MISSED and budget.running():
                    again, complaint = _temper(job, search.including_best(), search, *plan)
                    if complaint == _TOO_FEW:
                        complaint = _MISSED
                    beliefs = again or beliefs
        if complaint and job.weighing and budget.running():
            beliefs, trusted = job.weighing.beliefs(pairs, goals, effort)
            complaint = "" if trusted else "too few proposals were accepted"
    budget.raise_if_interrupted()
    if complaint or beliefs is None:
        raise job.refusal(complaint, beliefs)
    return beliefs


def _temper(
    job: _Job,
    setting: Setting,
    search: ModeSearch,
    goals: tuple[float, float],
    effort: float,
    with_pairs: bool,
) -> tuple[Beliefs | None, str]:
    """An estimate and any complaint about it. With time left, a complaint yields to the rival."""
    ladder, plain = Tempered(setting, job.teams), None
    beliefs, trusted, haste = None, False, 0.0
    run: Run = ladder
    while job.budget.running():
        run.hurry(haste)
        job.advance(run)
        mixes = _mixes(plain, ladder)
        ladder.needs_trips = not mixes
        trusted = _crossed(ladder) or (mixes and ladder.agrees)
        best: Run = plain if plain and mixes else ladder
        run, haste = ladder, 0.0
        if ladder.verdict:
            search.keep_up(best, ladder.work + (plain.work if plain else 0))
        if trusted and search.is_missed_by(best):
            return beliefs_of(best, ladder, with_pairs), _MISSED
        if trusted and ladder.work >= _LEAST_TEMPERING:
            beliefs = beliefs_of(best, ladder, with_pairs)
            worst = np.append(beliefs.errors, beliefs.pairs.errors if beliefs.pairs else 0).max()
            excess = worst / goals[0], beliefs.log_z_error / goals[1]
            units_first = excess[0] > 1 and (excess[1] <= 1 or best.work < ladder.work)
            run = best if units_first else ladder
            left = effort - ladder.work - (plain.work if plain else 0)
            if max(excess) <= 1 or run.next_work > left:
                break
            steps = run.window_steps * (excess[0 if units_first else 1] ** 2 - 1)
            if is_worth_focusing(run, steps):
                focus(run, thinning(run))
            else:
                haste = min(min(steps, run.steps) / 2 * run.cost, left / 4)
        elif not trusted and job.rival(FEWEST_ACCEPTED, ladder.work):
            break
        if ladder.verdict and ladder.work >= _LEAST_TEMPERING and not mixes:
            plain = plain or Plain(setting, job.teams // 2, ladder.penalty, ladder.seen)
            if plain.work < _PLAIN_SHARE * ladder.work and not _outrun(plain, ladder):
                run, haste = plain, 0.0
    if trusted:
        beliefs = beliefs or beliefs_of(best, ladder, with_pairs)
        return beliefs, _MISSED if search.outweighs(beliefs) else ""
    return beliefs_of(best, ladder, with_pairs) if ladder.window_steps else None, _complaint(ladder)


def draw(network: Network, request: Request, n: int) -> Draws:
    """`n` states that are worth about `n`, or `NotMixedError` with fewer or worse ones attached."""
    none = np.zeros((0, network.size), np.int8), np.zeros(0)
    draws = Draws(network, "sampling", request.temperature, *none)
    if n == 0:
        return draws
    job, complaint = _Job(network, request), _TOO_FEW
    with job.budget as budget:
        if not job.rival(n):
            with job.setting(network, None, finely=True) as setting:
                draws, complaint = _draw_from_chains(job, setting, n)
        if complaint and job.weighing and budget.running():
            draws, complaint = job.weighing.draws(n, job.seconds / 2), ""
    budget.raise_if_interrupted()
    if complaint or len(draws) < n:
        few = f"only {len(draws):,} of {n:,} independent draws were made"
        raise job.refusal(complaint or few, draws)
    return draws


def _draw_from_chains(job: _Job, setting: Setting, n: int) -> tuple[Draws, str]:
    """Draws, and any complaint about them. With time left, a complaint yields to the rival."""
    search, target, missed = ModeSearch(setting), setting.target, False
    run, mixed = _quickest_run(job, setting, n)
    while mixed:
        search.keep_up(run, job.work + n / run.chains * thinning(run, hopeful=True) * run.cost)
        if not search.is_missed_by(run):
            break
        (run, mixed), missed = _quickest_run(job, search.including_best(), n), True
    if mixed:
        states, energies = collect(run, n)
    else:  # the chains as they stand, which may even break constraints
        states = target.network.from_bits(run.seen.bits())[:n]
        energies = target.network.energy(states)
    mixing = mixing_of(run) if run.window_steps else None
    draws = Draws(target.network, "sampling", target.temperature, states, energies, mixing)
    return draws, "" if mixed else _MISSED if missed else _complaint(run)


def _quickest_run(job: _Job, setting: Setting, n: int) -> tuple[Run, bool]:
    """The run to draw from, and whether it has mixed."""
    target, budget, teams = setting.target, setting.budget, job.teams
    ladder: Tempered | None = None
    # Where a short spell of tempering comes to many round trips, it is the best scout of all.
    if target.hard or target.cost * teams * 8 * LANES < _LEAST_TEMPERING:
        ladder = Tempered(setting, teams)
        while budget.running() and (ladder.work < _LEAST_TEMPERING or not ladder.verdict):
            job.advance(ladder)
    start = (ladder.penalty, ladder.seen) if ladder else (0.0, None)
    plain = Plain(setting, teams // 4, *start)
    while budget.running():
        if ladder and plain.agrees and not ladder.agrees:
            plain = _challenged(plain, ladder)
            if plain.agrees:
                return plain, True
        elif _mixes(plain, ladder):
            return plain, True
        elif job.rival(n, plain.work + (ladder.work if ladder else 0)):
            return plain, False
        elif ladder and _crossed(ladder):
            # A block of plain sweeps gives 64 draws, which is worth waiting for if many are wanted.
            by_ladder = n / ladder.chains * thinning(ladder) * ladder.cost
            if plain.work >= by_ladder / 4 or _outrun(plain, ladder):
                return ladder, True
            job.advance(plain)
        elif plain.steps < 8 * LANES or plain.work < (ladder.work if ladder else 0) / 2:
            job.advance(plain)
        else:
            ladder = ladder or Tempered(setting, teams)
            job.advance(ladder)
    return (ladder, _crossed(ladder)) if ladder and ladder.verdict else (plain, False)


def _challenged(plain: Plain, ladder: Tempered) -> Plain:
    """Plain sweeps again, with half the teams started where the ladders stand.

    Ladders may disagree because they are slow, or because one has found a well that the scouts
    missed. Plain sweeps forget such a start in the first case only.
    """
    seen, setting = ladder.seen, plain.setting
    wells = Wells(seen[::4], seen[1::4], seen[np.arange(len(seen)) % 4 > 1])
    blocks = len(plain.parts) * (2 if len(seen) > plain.chains // 2 else 1)
    again = Plain(replace(setting, wells=wells), blocks, ladder.penalty, None)
    while setting.budget.running() and not again.agrees and again.steps < 4 * plain.steps:
        again.advance()
    return again
