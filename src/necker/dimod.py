"""A dimod sampler that stands in for dwave-samplers' `SimulatedAnnealingSampler`."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from inspect import signature
from numbers import Integral
from time import perf_counter_ns
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from necker.engine.chains import Chains
from necker.engine.gpu import on_gpu
from necker.model.arrays import Bits, Floats
from necker.model.dimod_models import bqm_terms, dimod_program
from necker.model.errors import ImpossibleError, NotMixedError
from necker.model.network import Network, Vartype
from necker.model.terms import Terms, gather
from necker.optimise.anneal import anneal
from necker.optimise.beta_schedules import DEFAULT_SWEEPS, SCHEDULE_TYPES, betas_of, default_range
from necker.optimise.constrained.declaration import constrain
from necker.optimise.presolve.reduction import as_spins
from necker.optimise.reads import Reads, finished
from necker.runtime.budget import Budget
from necker.runtime.threads import check_count, thread_count

try:
    import dimod
except ModuleNotFoundError as error:
    if error.name != "dimod":
        raise
    raise ModuleNotFoundError(
        "necker.dimod needs the dimod package: install necker[dimod]", name="dimod"
    ) from None

__all__ = ["NeckerSampler"]

# The search recombines a block of chains, so it passes one plain read in far fewer sweeps:
# for each read asked for, one for each variable, within these bounds.
_SEARCH_SWEEPS = 40, 250
# Reads are made in batches: of this many values, to bound memory, or small enough to interrupt.
_BATCH_VALUES, _BATCH_READS, _INTERRUPTIBLE_READS = 2**25, 2**16, 128


class NeckerSampler(dimod.Sampler, dimod.PolySampler, dimod.Initialized):
    """Simulated annealing of binary quadratic models, with the interface of dwave-samplers.

    It also takes constrained quadratic models, and polynomials as a `dimod.PolySampler` does.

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
        self.properties = {"beta_schedule_options": SCHEDULE_TYPES}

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
        given: Mapping[Hashable, Any] | None = None,
        constraints: Any = None,
        keep: int | None = None,
        chains: int | None = None,
        executor: Any = None,
        device: str | None = None,
        progress: Callable[[float, float, float | None], None] | None = None,
        sweeps: int | None = None,
        start: Any = None,
        rng: Any = None,
        **unknown: Any,
    ) -> dimod.SampleSet:
        """Return one row for each read, neither merged nor sorted.

        If any option sets a schedule, a range, an order or an acceptance rule, reads are
        independent chains that follow it, and rows are their final states. The type then defaults
        to "geometric" and the rule to "Metropolis". Otherwise reads are independent anneals on
        necker's own schedule, each ending in a local minimum, and the last is `necker.anneal`,
        whose keywords are obeyed. Those that a literal schedule cannot obey are refused with it.
        With weighted or overlapping `constraints`, the rows are one search's best distinct states.

        Parameters
        ----------
        bqm : the model
        beta_range : the first and last inverse temperature; by default, dwave-samplers' formula
        num_reads : the number of rows; by default, the number of initial states, or 1
        num_sweeps, num_sweeps_per_beta : the sweeps of each read, and how many share a beta
        beta_schedule_type, beta_schedule : "geometric", "linear", or "custom" with its betas
        seed : from 0 to 2**31 - 1; by default, drawn from NumPy's global generator
        interrupt_function : called once for each finished read. If it returns true or raises,
            the reads up to that one are returned
        initial_states, initial_states_generator : as in `dimod.Initialized`
        randomize_order : whether each update picks its variable at random
        proposal_acceptance_criteria : "Metropolis" or "Gibbs"
        seconds, target : a limit for the whole call, and an energy at which the last read stops
        threads : by default, all cores
        given, constraints : as in `anneal`; every row obeys them
        keep : so many rows at the end are the best distinct states; at most `num_reads`
        chains, executor, device, progress : as in `anneal`, for the last read
        sweeps, start : other names for `num_sweeps` and `initial_states`
        rng : any seed or generator of NumPy's, in place of `seed`
        unknown : other keywords, each of which raises dimod's `SamplerUnknownArgWarning`

        Returns
        -------
        A `dimod.SampleSet` whose `info` has "beta_range", "beta_schedule_type" and "timing".
        """
        began = perf_counter_ns()
        self.remove_unknown_kwargs(**unknown)
        num_sweeps = _either(num_sweeps=num_sweeps, sweeps=sweeps)
        initial_states = _either(initial_states=initial_states, start=start)
        _either(seed=seed, rng=rng)
        if rng is not None:
            seed = int(np.random.default_rng(rng).integers(2**31))
        rng, threads = np.random.default_rng(seed := _check_seed(seed)), thread_count(threads)
        steering = _stated(
            constraints=constraints,
            keep=keep,
            chains=chains,
            executor=executor,
            device=device if on_gpu(device) else None,
            progress=progress,
        )
        callbacks = _stated(interrupt_function=interrupt_function, progress=progress)
        for name, function in callbacks.items():
            if function and not callable(function):
                raise TypeError(f"{name!r} must be callable; got {function!r}")
        _check_whole(num_sweeps_per_beta, "num_sweeps_per_beta", 1)
        if num_sweeps is not None:
            _check_whole(num_sweeps, "num_sweeps", 0)
        if isinstance(bqm, dimod.ConstrainedQuadraticModel):
            raise TypeError("sample takes a binary quadratic model; use sample_cqm for this one")
        network = bqm if isinstance(bqm, Network) else Network.from_terms(*bqm_terms(bqm))
        if network.groups or network.factors:
            raise TypeError("a network with groups or tables is no quadratic model; use anneal")
        program = getattr(network, "program", None)
        if program and ((program.lower != network.off) | (program.upper != 1)).any():
            raise TypeError(f"{network!r} is no binary model; use anneal")
        labels = network.names
        count, starts = self._starts(
            bqm, labels, initial_states, initial_states_generator, num_reads, seed
        )
        most = min(_BATCH_READS, max(_BATCH_VALUES // (network.size + 1) // 64, 2) * 64)
        batch = _INTERRUPTIBLE_READS if interrupt_function else most

        choices = beta_range, beta_schedule_type, beta_schedule, proposal_acceptance_criteria
        literal = any(choice is not None for choice in choices)
        kind = "geometric" if beta_schedule_type is None else beta_schedule_type
        if literal or randomize_order or num_sweeps_per_beta > 1 or num_sweeps == 0:
            for name in _stated(seconds=seconds, target=target) | steering:
                raise ValueError(
                    f"{name!r} steers necker's own search, so it cannot go with a schedule, a "
                    "range, an order, an acceptance rule or num_sweeps=0"
                )
            if program:
                raise ValueError(
                    "a schedule, a range, an order, an acceptance rule or num_sweeps=0 needs a "
                    "quadratic model without constraints"
                )
            if beta_range is None and kind != "custom":
                beta_range = default_range(as_spins(network))
            betas = betas_of(kind, beta_range, beta_schedule, num_sweeps, num_sweeps_per_beta)
            rule, order = _rule(proposal_acceptance_criteria), ("listed", "random")
            options = {"threads": threads, "rule": rule, "order": order[bool(randomize_order)]}
            if given is not None:
                network.clamps(given)  # refuses a sequence of values, which `Chains` would take
            batches = _follow(network, betas, count, batch, starts, rng, options | {"given": given})
        else:
            kept = 1 if keep is None else check_count(keep, "keep")
            if num_reads is not None and kept > count:
                raise ValueError(f"'keep' must be at most 'num_reads', {count}; got {kept}")
            network, structure = constrain(network, constraints)
            steering.pop("constraints", None)
            steering |= _stated(constraints=structure, given=given)
            if hasattr(network, "program"):
                beta_range = None
                steering |= {"keep": max(count, kept), "rng": rng, "threads": threads}
                limits = seconds, num_sweeps, target
                batches = _distinct_reads(network, limits, starts, steering)
            else:
                reads = Reads(network, rng, threads, seconds, steering)
                if reads.network.graph.links:
                    beta_range = [1 / temperature for temperature in reads.temperature_range]
                else:
                    beta_range = default_range(reads.network)
                batches = _own_reads(reads, count, kept, batch, starts, num_sweeps, target)

        prepared = perf_counter_ns()
        bits = np.concatenate(list(_until(interrupt_function, batches)))
        sampled = perf_counter_ns()
        result = _sample_set(network, bits, {"beta_range": beta_range, "beta_schedule_type": kind})
        result.info["timing"] = {
            "preprocessing_ns": prepared - began,
            "sampling_ns": sampled - prepared,
            "postprocessing_ns": perf_counter_ns() - sampled,
        }
        return result

    def sample_qubo(self, Q: Any, **parameters: Any) -> dimod.SampleSet:
        """`sample`, with its `parameters`, for bits with energy x'Qx. `Q` is a dict of pairs."""
        return self._sample_terms({}, Q, "binary", parameters)

    def sample_ising(self, h: Any, J: Any, **parameters: Any) -> dimod.SampleSet:
        """`sample`, with its `parameters`, for spins with fields `h` and couplings `J`."""
        return self._sample_terms(h, J, "spin", parameters)

    def sample_poly(self, polynomial: Any, **parameters: Any) -> dimod.SampleSet:
        """`sample`, with its `parameters`, for a `dimod.BinaryPolynomial` of any order.

        Above the second order, the rows are one search's best distinct states.
        """
        model: Any = Network.from_polynomial(polynomial)
        return NeckerSampler.sample(self, model, **parameters)

    def sample_cqm(
        self,
        cqm: dimod.ConstrainedQuadraticModel,
        time_limit: float | None = None,
        *,
        num_reads: int | None = None,
        seed: int | None = None,
        initial_states: Any = None,
        label: str | None = None,
        **parameters: Any,
    ) -> dimod.SampleSet:
        """The best distinct states found, the best first, with dimod's verdict on each constraint.

        If no feasible state is found, the nearest one is returned, and `is_feasible` is false.

        Parameters
        ----------
        cqm : the model, as `Network.from_dimod` takes it
        time_limit, num_reads, seed : other names for `seconds`, `keep` and `rng`
        initial_states : another name for `start`, in any form that `dimod.as_samples` takes
        label : a name for the problem, which is kept as `info["problem_label"]`
        parameters : the keywords of `anneal`, but for `constraints`

        Returns
        -------
        A `dimod.SampleSet` with the vectors `is_feasible` and `is_satisfied`. Its `info` has
        "constraint_labels" and, unless the search failed, "proven", "bound" and "method".
        """
        from necker.model.program_network import network_of

        if not isinstance(cqm, dimod.ConstrainedQuadraticModel):
            raise TypeError(f"expected a ConstrainedQuadraticModel; got {type(cqm).__name__}")
        if "constraints" in parameters:
            raise ValueError("sample_cqm takes no 'constraints'; add them to the model")
        taken = signature(anneal).parameters.keys() - {"network"}
        options = {name: parameters.pop(name) for name in taken & parameters.keys()}
        self.remove_unknown_kwargs(**dict.fromkeys(parameters.keys() - self.parameters))
        for name in parameters.keys() & self.parameters:
            raise ValueError(f"{name!r} goes with sample; sample_cqm takes the keywords of anneal")
        options["seconds"] = _either(time_limit=time_limit, seconds=options.get("seconds"))
        options["keep"] = _either(num_reads=num_reads, keep=options.get("keep"))
        options["rng"] = _either(seed=seed, rng=options.get("rng"))
        part, options = dimod_program(cqm), _stated(**options)
        network, info = network_of(part.program), _stated(problem_label=label)
        start = _either(initial_states=initial_states, start=options.get("start"))
        if start is not None:
            options["start"] = _columns(start, network.names)
        budget = Budget(options.get("seconds"))
        try:
            best = anneal(network, **options)
            states = finished(best)
            info |= {"proven": best.proven, "bound": best.bound, "method": best.method}
        except (ImpossibleError, NotMixedError) as error:
            if "seconds" in options:
                options["seconds"] = max(budget.remaining, 1e-6)
            states = _least_violating(network, error, options | {"target": None, "keep": 1})
        if len(part.kept) < len(cqm.variables):
            states = part.restore(states)
        return dimod.SampleSet.from_samples_cqm((states, list(part.whole.names)), cqm, info=info)

    def _sample_terms(
        self, linear: Any, quadratic: Any, vartype: Vartype, parameters: dict[str, Any]
    ) -> dimod.SampleSet:
        """Building a BQM would take most of the time, so it is left out where nothing needs it."""
        model: Any = None
        seeded = parameters.keys() & {"initial_states", "initial_states_generator", "start"}
        if type(self).sample is NeckerSampler.sample and not seeded:
            model = _sorted_network(linear, quadratic, vartype)
        if model is None:
            model = dimod.BinaryQuadraticModel(linear, quadratic, 0, vartype.upper())
        return self.sample(model, **parameters)

    def _starts(
        self,
        bqm: Any,
        labels: Sequence[Hashable],
        states: Any,
        generator: Any,
        count: Any,
        seed: int,
    ) -> tuple[int, Bits | None]:
        """The number of reads, and their first states unless all are random."""
        if states is None and generator == "random":
            return 1 if count is None else _check_whole(count, "num_reads", 1), None
        if isinstance(bqm, Network):
            bqm = dimod.BinaryQuadraticModel(dict.fromkeys(labels, 0), {}, 0, bqm.vartype.upper())
        parsed = self.parse_initial_states(bqm, states, generator, count, seed).initial_states
        columns = [parsed.variables.index(label) for label in labels]
        return len(parsed), parsed.record.sample[:, columns] > 0


def _stated(**options: Any) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _either(**names: Any) -> Any:
    """The value of an option that has two names."""
    stated = _stated(**names)
    if len(stated) > 1:
        raise ValueError(f"{' and '.join(map(repr, stated))} set the same thing; give only one")
    return next(iter(stated.values()), None)


def _columns(samples: Any, names: Sequence[Hashable]) -> NDArray:
    """Rows of values in the order of `names`."""
    values, labels = dimod.as_samples(samples)
    places = {label: place for place, label in enumerate(labels)}
    for name in names:
        if name not in places:
            raise ValueError(f"the initial states have no value for {name!r}")
    return values[:, [places[name] for name in names]]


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


def _sorted_network(linear: Any, quadratic: Any, vartype: Vartype) -> Network | None:
    """As `bqm_terms`, from plain dicts; None where the meaning or error is dimod's to give."""
    if not (isinstance(linear, dict | list) and isinstance(quadratic, dict)):
        return None
    try:
        terms = gather(quadratic, "", linear)
        if not isinstance(terms, Terms):
            return None
        if not isinstance(names := terms.names, range):
            order = sorted(range(len(names)), key=names.__getitem__)  # type: ignore[arg-type]
            places, names = np.argsort(order), [names[i] for i in order]
            ends = places[terms.first], places[terms.second]
            terms = Terms(terms.linear[order], *ends, terms.values, names)
        return Network.from_terms(terms, vartype)
    except (TypeError, ValueError):
        return None


def _sample_set(network: Network, bits: Bits, info: dict[str, Any]) -> dimod.SampleSet:
    """What `SampleSet.from_samples` makes, in a third of its time."""
    fields = ("sample", np.int8, (network.size,)), ("energy", float), ("num_occurrences", int)
    record, states = np.empty(len(bits), list(fields)), network.from_bits(bits)
    record["sample"], record["energy"], record["num_occurrences"] = (
        states,
        network.energy(states),
        1,
    )
    return dimod.SampleSet(record.view(np.recarray), network.names, info, network.vartype.upper())


def _own_reads(
    reads: Reads,
    count: int,
    kept: int,
    batch: int,
    starts: Bits | None,
    sweeps: int | None,
    target: float | None,
) -> Iterator[Bits]:
    """Independent anneals, and then the `kept` best states of the full search."""
    limit, others = sweeps, max(count - kept, 0)
    if limit is None and reads.budget.seconds == np.inf and target is None:
        each = min(max(reads.model.size, _SEARCH_SWEEPS[0]), _SEARCH_SWEEPS[1])
        limit = min(DEFAULT_SWEEPS, each * max(count, kept))
    yield from reads.independent(others, batch, starts, sweeps or DEFAULT_SWEEPS)
    yield _filled(reads.best(starts, limit, target), count - others)


def _distinct_reads(
    network: Network, limits: tuple, starts: Bits | None, options: dict[str, Any]
) -> Iterator[Bits]:
    best = anneal(network, *limits, start=starts, **options)
    yield _filled(finished(best), options["keep"]) > 0


def _filled(states: NDArray, count: int) -> NDArray:
    """The states, repeated if there are fewer than the rows to fill."""
    return states[np.arange(max(len(states), count)) % len(states)]


def _least_violating(network: Any, error: Exception, options: dict[str, Any]) -> NDArray:
    """The nearest state that a failed search met, or the one found by minimising violations."""
    if isinstance(error, NotMixedError):
        return error.result.states
    program, rows = network.program, network.program.constraints
    softened = rows._replace(weights=rows.hard.astype(float), squared=np.zeros_like(rows.squared))
    relaxed = replace(program, costs=np.zeros_like(program.costs), constraints=softened)
    return finished(anneal(network.restating(network, relaxed), **options))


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
