"""A dimod sampler that stands in for dwave-samplers' `SimulatedAnnealingSampler`."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from inspect import signature
from itertools import chain
from numbers import Integral
from time import perf_counter_ns
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from necker.engine.chains import Chains
from necker.engine.workers import thread_count
from necker.inference.annealing.penalties import cap_penalties
from necker.inference.annealing.reads import Reads
from necker.inference.annealing.reduction import as_spins
from necker.model.graph import Floats
from necker.model.network import Bits, Network, Vartype
from necker.model.terms import Terms

try:
    import dimod
except ModuleNotFoundError as error:
    if error.name != "dimod":
        raise
    raise ModuleNotFoundError(
        "necker.dimod needs the dimod package: install necker[dimod]", name="dimod"
    ) from None

__all__ = ["NeckerSampler"]

_SCHEDULE_TYPES = ("linear", "geometric", "custom")
_DEFAULT_SWEEPS = 1000
# The search recombines a block of chains, so it passes one plain read in far fewer sweeps.
_SEARCH_SWEEPS_PER_READ = 250
# Reads are made in batches: of this many values, to bound memory, or small enough to interrupt.
_BATCH_VALUES, _BATCH_READS, _INTERRUPTIBLE_READS = 2**25, 2**16, 128


class NeckerSampler(dimod.Sampler, dimod.Initialized):
    """Simulated annealing of binary quadratic models, with the interface of dwave-samplers.

    >>> reads = NeckerSampler().sample_ising({"a": 1}, {("a", "b"): -2}, num_reads=10, seed=0)
    >>> len(reads), float(reads.first.energy)
    (10, -3.0)
    """

    parameters: dict[str, list[str]] = None  # type: ignore[assignment]
    properties: dict[str, Any] = None  # type: ignore[assignment]

    def __init__(self) -> None:
        # Each sampler has its own, since composites and callers change them.
        names = list(signature(NeckerSampler.sample).parameters)[2:-1]
        self.parameters = {name: [] for name in names}
        self.parameters["beta_schedule_type"].append("beta_schedule_options")
        self.properties = {"beta_schedule_options": _SCHEDULE_TYPES}

    def sample(
        self,
        bqm: dimod.BinaryQuadraticModel,
        beta_range: Sequence[float] | None = None,
        num_reads: int | None = None,
        num_sweeps: int | None = None,
        num_sweeps_per_beta: int = 1,
        beta_schedule_type: str | None = None,
        seed: int | None = None,
        interrupt_function: Callable[[], Any] | None = None,
        beta_schedule: ArrayLike | None = None,
        initial_states: Any = None,
        initial_states_generator: Any = "random",
        randomize_order: bool = False,
        proposal_acceptance_criteria: str | None = None,
        *,
        seconds: float | None = None,
        target: float | None = None,
        threads: int | None = None,
        **ignored: Any,
    ) -> dimod.SampleSet:
        """Return one row for each read, neither merged nor sorted.

        If any option sets a schedule, a range, an order or an acceptance rule, reads are
        independent chains that follow it, and rows are their final states. The type then defaults
        to "geometric" and the rule to "Metropolis". Otherwise reads are independent anneals on
        necker's own schedule, each ending in a local minimum, and the last is `necker.anneal`,
        which takes `seconds` (for the whole call) and `target` (an energy). Reads for which
        `seconds` leaves no time at all are left out.

        `interrupt_function` is called once for each finished read. If it returns true or raises,
        the reads up to that one are returned. Unknown keywords are ignored, as dwave-samplers does.
        """
        began = perf_counter_ns()
        rng, threads = np.random.default_rng(seed := _check_seed(seed)), thread_count(threads)
        if interrupt_function and not callable(interrupt_function):
            raise TypeError(f"'interrupt_function' must be callable; got {interrupt_function!r}")
        _check_whole(num_sweeps_per_beta, "num_sweeps_per_beta", 1)
        if num_sweeps is not None:
            _check_whole(num_sweeps, "num_sweeps", 0)
        model, labels = _network_of(bqm)
        network = as_spins(model)
        count, starts = self._starts(
            bqm, labels, initial_states, initial_states_generator, num_reads, seed
        )
        most = min(_BATCH_READS, max(_BATCH_VALUES // (network.size + 1) // 64, 2) * 64)
        batch = _INTERRUPTIBLE_READS if interrupt_function else most

        choices = beta_range, beta_schedule_type, beta_schedule, proposal_acceptance_criteria
        literal = any(choice is not None for choice in choices)
        kind = "geometric" if beta_schedule_type is None else beta_schedule_type
        if literal or randomize_order or num_sweeps_per_beta > 1 or num_sweeps == 0:
            if seconds is not None or target is not None:
                raise ValueError(
                    "'seconds' and 'target' steer necker's own search, so they cannot go with a "
                    "schedule, a range, an order or an acceptance rule"
                )
            if beta_range is None and kind != "custom":
                beta_range = _default_range(network)
            betas = _betas(kind, beta_range, beta_schedule, num_sweeps, num_sweeps_per_beta)
            rule, order = _rule(proposal_acceptance_criteria), ("listed", "random")
            options = {"threads": threads, "rule": rule, "order": order[bool(randomize_order)]}
            batches = _follow(network, betas, count, batch, starts, rng, options)
        else:
            if (capped := cap_penalties(model)) is not model:
                network = as_spins(capped)
            reads = Reads(network, rng, threads, seconds)
            if network.graph.links:
                beta_range = [1 / temperature for temperature in reads.temperature_range]
            else:
                beta_range = _default_range(network)
            sweeps = num_sweeps or min(_DEFAULT_SWEEPS, _SEARCH_SWEEPS_PER_READ * count)
            limit = sweeps if seconds is None and target is None else num_sweeps
            batches = chain(
                reads.independent(count - 1, batch, starts, sweeps),
                map(reads.best, [starts], [limit], [target]),  # lazy, so an interrupt skips it
            )

        prepared = perf_counter_ns()
        bits = np.concatenate(list(_until(interrupt_function, batches)))
        sampled = perf_counter_ns()
        states = network.from_bits(bits) if bqm.vartype is dimod.SPIN else bits.view(np.int8)
        energies = np.asarray(bqm.energies((states, labels)), np.float64)
        info = {"beta_range": beta_range, "beta_schedule_type": kind}
        result = dimod.SampleSet.from_samples(
            (states, labels), bqm.vartype, energies, info, sort_labels=False
        )
        result.info["timing"] = {
            "preprocessing_ns": prepared - began,
            "sampling_ns": sampled - prepared,
            "postprocessing_ns": perf_counter_ns() - sampled,
        }
        return result

    def _starts(
        self, bqm: Any, labels: list[Hashable], states: Any, generator: Any, count: Any, seed: int
    ) -> tuple[int, Bits | None]:
        """The number of reads, and their first states unless all are random."""
        if states is None and generator == "random":
            return 1 if count is None else _check_whole(count, "num_reads", 1), None
        parsed = self.parse_initial_states(bqm, states, generator, count, seed).initial_states
        columns = [parsed.variables.index(label) for label in labels]
        return len(parsed), parsed.record.sample[:, columns] > 0


def _check_whole(value: Any, label: str, least: int) -> int:
    message = f"'{label}' must be an integer of at least {least}; got {value!r}"
    if not isinstance(value, Integral):
        raise TypeError(message)
    if int(value) < least:
        raise ValueError(message)
    return int(value)


def _check_seed(seed: Any) -> int:
    if seed is None:
        # Programs written for dwave-samplers may rely on `numpy.random.seed` to repeat a run.
        return np.random.randint(2**31)  # noqa: NPY002
    if _check_whole(seed, "seed", 0) >= 2**31:
        raise ValueError(f"'seed' must be below 2**31; got {seed}")
    return int(seed)


def _rule(criterion: str | None) -> str:
    rule = "metropolis" if criterion is None else str(criterion).lower()
    if rule not in ("metropolis", "gibbs"):
        raise ValueError(
            f"'proposal_acceptance_criteria' must be 'Metropolis' or 'Gibbs'; got {criterion!r}"
        )
    return rule


def _network_of(bqm: Any) -> tuple[Network, list[Hashable]]:
    """The model, and its labels in the order of a sweep: sorted, if they can be."""
    linear, (first, second, values), offset, labels = bqm.to_numpy_vectors(return_labels=True)
    linear, values = np.asarray(linear, np.float64), np.asarray(values, np.float64)
    terms = Terms(linear, first, second, values, labels)
    vartype: Vartype = "spin" if bqm.vartype is dimod.SPIN else "binary"
    return Network.from_terms(terms, vartype, float(offset)), labels


def _default_range(network: Network) -> list[float]:
    """dwave-samplers' range: from where every flip is likely, to where 1% of sweeps climb."""
    graph, sizes, fields = network.graph, abs(network.couplings), abs(network.linear)
    strongest = (graph.totals(sizes) + fields).max(initial=0)
    if strongest == 0:
        return [0.1, 1]
    weakest, linked = np.where(fields > 0, fields, np.inf), graph.degrees > 0
    links = np.minimum.reduceat(sizes, graph.starts[:-1][linked])
    weakest[linked] = np.minimum(weakest[linked], links)
    least = weakest.min()
    return [np.log(2) / (2 * strongest), np.log(100 * (weakest == least).sum()) / (2 * least)]


def _betas(kind: str, ends: Any, listed: Any, sweeps: int | None, repeats: int) -> Floats:
    """The beta of each sweep."""
    if kind not in _SCHEDULE_TYPES:
        raise ValueError(f"'beta_schedule_type' must be one of {_SCHEDULE_TYPES}; got {kind!r}")
    if (listed is not None) != (kind == "custom"):
        raise ValueError("'beta_schedule' and beta_schedule_type='custom' must be given together")
    if kind == "custom":
        betas = _numbers(listed, "beta_schedule")
        if sweeps not in (None, len(betas) * repeats):
            raise ValueError(f"'num_sweeps' must be None or {len(betas) * repeats}; got {sweeps}")
        if ends is not None and (ends[0] != betas[0] or ends[-1] != betas[-1]):
            raise ValueError(f"'beta_range' must be None or the ends of the schedule; got {ends}")
    else:
        count, rest = divmod(_DEFAULT_SWEEPS if sweeps is None else sweeps, repeats)
        if rest:
            raise ValueError(f"'num_sweeps' must be a multiple of 'num_sweeps_per_beta', {repeats}")
        betas = _numbers(ends, "beta_range")
        if len(betas) != 2 or (count > 1 and betas.max() == np.inf):
            raise ValueError(f"'beta_range' must be two finite numbers; got {ends!r}")
        if count == 1:
            betas = betas[1:]
        elif kind == "geometric" and not betas.all():
            raise ValueError(f"a geometric 'beta_range' cannot include zero; got {ends!r}")
        else:
            betas = (np.linspace if kind == "linear" else np.geomspace)(betas[0], betas[1], count)
    return np.repeat(betas, repeats)


def _numbers(values: Any, label: str) -> Floats:
    message = f"'{label}' must be a sequence of numbers, none of them negative"
    try:
        betas = np.array(values, np.float64)
    except (TypeError, ValueError):
        raise ValueError(message) from None
    if betas.ndim != 1 or not len(betas) or not betas.min() >= 0:
        raise ValueError(message)
    return abs(betas)  # minus zero would give a temperature of minus infinity


def _follow(
    network: Network,
    betas: Floats,
    count: int,
    batch: int,
    starts: Bits | None,
    rng: np.random.Generator,
    options: dict[str, Any],
) -> Iterator[Bits]:
    with np.errstate(divide="ignore", over="ignore"):
        temperatures = 1 / betas
    for done in range(0, count, batch):
        start = None if starts is None else starts[done : done + batch]
        chains = Chains(network, min(batch, count - done), rng=rng, start=start, **options)
        yield chains.advance(len(betas), temperatures).states > 0


def _until(interrupt: Callable[[], Any] | None, batches: Iterable[Bits]) -> Iterator[NDArray]:
    """The batches, up to the read after which `interrupt` says to stop."""
    for bits in batches:
        for done in range(len(bits) if interrupt else 0):
            try:
                stop = bool(interrupt and interrupt())
            except Exception:
                stop = True
            if stop:
                yield bits[: done + 1]
                return
        yield bits
