"""`NeckerSampler` against dimod's contract, exact answers and, if installed, dwave-samplers."""

import inspect
import itertools
import subprocess
import sys
import unittest
from concurrent.futures import ThreadPoolExecutor

import dimod
import dimod.testing
import numpy as np
import pytest
from scipy.stats import binomtest, chisquare

import necker
from necker.dimod import NeckerSampler

sample = NeckerSampler().sample
MODES = [{}, {"beta_range": (0.1, 5)}, {"randomize_order": True}]
every_mode = pytest.mark.parametrize("mode", MODES, ids=["search", "range", "random order"])
ANNEALS_KEYWORDS = list(inspect.signature(necker.anneal).parameters)[1:]
TRIANGLE = dimod.BQM(
    {"z": 0.3, "a": -0.2, "m": 0.0}, {"za": 1.0, "am": -0.6, "mz": 0.5}, 2.0, "SPIN"
)


def glass(size=40, vartype="SPIN", share=0.2):
    rng = np.random.default_rng(0)
    couplings = np.triu(rng.normal(size=(size, size)) * (rng.random((size, size)) < share), 1)
    return dimod.BQM(rng.normal(size=size), couplings, 1.5, vartype)


def custom(*betas, **options):
    return {"beta_schedule_type": "custom", "beta_schedule": betas, **options}


@dimod.testing.load_sampler_bqm_tests(NeckerSampler)
class TestDimodsOwnSuite(unittest.TestCase):
    def test_interface(self):
        dimod.testing.assert_sampler_api(NeckerSampler())


def test_parameters_belong_to_each_sampler():
    first, second = NeckerSampler(), NeckerSampler()
    assert isinstance(first, dimod.Initialized)
    assert len(first.parameters) == 12 + len(ANNEALS_KEYWORDS)
    assert first.parameters.pop("beta_schedule_type") == list(first.properties)
    assert "beta_schedule_type" in second.parameters


@every_mode
@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
@pytest.mark.parametrize("reads", [1, 2, 130])
def test_one_row_for_each_read(mode, vartype, reads):
    bqm = glass(vartype=vartype)
    untouched = bqm.copy()
    result = sample(bqm, num_reads=reads, num_sweeps=50, **mode)
    assert bqm == untouched and result.vartype is bqm.vartype
    assert result.record.num_occurrences.tolist() == [1] * reads
    assert (result.record.sample.dtype, result.record.energy.dtype) == (np.int8, np.float64)
    assert set(result.record.sample.ravel()) == bqm.vartype.value
    dimod.testing.assert_sampleset_energies(result, bqm)
    assert set(result.info) == {"beta_range", "beta_schedule_type", "timing"}
    assert set(result.info["timing"]) == {"preprocessing_ns", "sampling_ns", "postprocessing_ns"}
    assert 0 < result.info["beta_range"][0] < result.info["beta_range"][1]
    restored = dimod.SampleSet.from_serializable(result.to_serializable())
    assert np.array_equal(restored.record, result.record)


@every_mode
@pytest.mark.parametrize("size", [0, 1, 30])
def test_a_model_of_zeros(mode, size):
    result = sample(dimod.BQM(np.zeros(size), {}, 7, "BINARY"), num_reads=70, seed=0, **mode)
    assert result.record.energy.tolist() == [7] * 70
    assert len(result.aggregate()) == min(2**size, 70)


@every_mode
def test_a_seed_fixes_the_rows_for_any_threads(mode):
    def rows(**options):
        options |= {"num_reads": 200, "num_sweeps": 100, **mode}
        return sample(glass(300, share=0.03), **options).record.sample.tolist()

    assert rows(seed=1, threads=1) == rows(seed=1, threads=3) != rows(seed=2)


def test_without_a_seed_numpys_global_one_counts():
    def rows(seed):
        np.random.seed(seed)  # noqa: NPY002
        return sample(glass(), num_reads=9, num_sweeps=0).record.sample.tolist()

    assert rows(1) == rows(1) != rows(2)


@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_reads_are_local_minima_and_mostly_the_best(vartype, scale):
    bqm = glass(14, vartype, 0.5)
    bqm.scale(scale)
    result, least = sample(bqm, num_reads=100, seed=0), dimod.ExactSolver().sample(bqm).first.energy
    best = np.isclose(result.record.energy, least, rtol=1e-12, atol=0)
    assert best[-1] and best.mean() > 0.5
    for unit in range(14):
        flipped = result.record.sample.copy()
        flipped[:, unit] = sum(bqm.vartype.value) - flipped[:, unit]
        assert (bqm.energies((flipped, result.variables)) > result.record.energy).all()


def test_reads_share_out_evenly_among_equal_answers():
    one_of_four = dimod.generators.combinations(4, 1)
    result = sample(one_of_four, num_reads=1000, seed=0).aggregate()
    assert result.record.energy.tolist() == [0] * 4
    assert result.record.num_occurrences.min() > 150


def test_seconds_and_target_reach_the_search():
    bqm = glass(16, share=0.5)
    least = dimod.ExactSolver().sample(bqm).first.energy
    for limits in ({"target": least}, {"seconds": 600, "target": least}):
        assert sample(bqm, num_reads=3, seed=0, **limits).first.energy == pytest.approx(least)
    hurried = sample(glass(300), num_reads=200, num_sweeps=10**12, seconds=0.05)
    assert len(hurried) == 200


def test_a_time_limit_leaves_no_read_out():
    assert len(sample(glass(300), num_reads=3000, seconds=1e-4, threads=1)) == 3000
    with pytest.raises(ValueError, match="10,000,000 reads of this model take at least"):
        sample(glass(300), num_reads=10**7, seconds=0.05, threads=1)


def test_a_huge_penalty_hides_no_ordinary_term():
    bqm = glass(16, "BINARY", share=0.5)
    bqm.add_quadratic_from((*pair, 1e18) for pair in list(bqm.quadratic)[::4])
    least = dimod.ExactSolver().sample(bqm).first.energy
    assert sample(bqm, num_reads=3, seed=0).first.energy == pytest.approx(least)


def distribution_after(start, betas, rule, shuffled):
    """The exact chances of TRIANGLE's states, with variables updated in sorted order."""
    states = np.array(list(itertools.product([-1, 1], repeat=3)))
    energies, chances = TRIANGLE.energies((states, "amz")), np.eye(8)[start]
    for beta in betas:
        moves = []
        for bit in (4, 2, 1):
            odds = np.exp(-beta * (energies[np.arange(8) ^ bit] - energies))
            flip = np.minimum(odds, 1) if rule == "Metropolis" else odds / (1 + odds)
            moves.append(np.diag(1 - flip) + flip[:, None] * np.eye(8)[np.arange(8) ^ bit])
        for move in moves:
            chances = chances @ (np.mean(moves, axis=0) if shuffled else move)
    return chances


def fit(result, chances):
    assert list(result.variables) == ["a", "m", "z"]
    counts = np.bincount((result.record.sample > 0) @ [4, 2, 1], minlength=8)
    if counts[chances == 0].any():
        return 0.0
    return chisquare(counts[chances > 0], chances[chances > 0] * len(result)).pvalue


@pytest.fixture(params=["necker", "dwave-samplers"])
def either(request):
    """Tests that take this say what both samplers do."""
    if request.param == "necker":
        return sample
    return pytest.importorskip("dwave.samplers").SimulatedAnnealingSampler().sample


@pytest.mark.parametrize("rule", ["Metropolis", "Gibbs"])
@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize("vartype", ["SPIN", "BINARY"])
@pytest.mark.parametrize(
    ("schedule", "betas"),
    [
        (custom(1.0, 0.0, 0.7), [1, 0, 0.7]),
        (custom(0.9, 0.3, num_sweeps_per_beta=2), [0.9, 0.9, 0.3, 0.3]),
        ({"beta_range": (0.1, 0.9), "num_sweeps": 3}, [0.1, 0.3, 0.9]),
        ({"beta_range": (0, 1), "num_sweeps": 3, "beta_schedule_type": "linear"}, [0, 0.5, 1]),
        ({"beta_range": (0.1, 0.9), "num_sweeps": 1}, [0.9]),
    ],
)
def test_a_schedule_is_followed_to_the_letter(either, rule, shuffled, vartype, schedule, betas):
    options = {"proposal_acceptance_criteria": rule, "randomize_order": shuffled, **schedule}
    start = {"initial_states": {"z": 1, "m": -1, "a": 1}, "initial_states_generator": "tile"}
    bqm = TRIANGLE.change_vartype(vartype, inplace=False)
    result = either(bqm, num_reads=8000, seed=1, **options, **start)
    assert fit(result, distribution_after(5, betas, rule, shuffled)) > 1e-5
    assert fit(result, distribution_after(5, np.multiply(betas, 2), rule, shuffled)) < 1e-9


@pytest.mark.parametrize("rule", ["Metropolis", "Gibbs"])
@pytest.mark.parametrize("reads", [1, 400])
def test_a_tie_stays_at_infinite_beta_alone(either, rule, reads):
    bqm, start = dimod.BQM({"tied": 0, "pushed": 1}, {}, 0, "SPIN"), [{"tied": 1, "pushed": 1}]
    options = {"initial_states": start * reads, "proposal_acceptance_criteria": rule, "seed": 0}
    assert (either(bqm, **custom(np.inf), **options).record.sample == [-1, 1]).all()
    moved = either(bqm, **custom(1e9), **options).record.sample[:, 1] < 0
    assert binomtest(moved.sum(), reads, 1 if rule == "Metropolis" else 0.5).pvalue > 1e-5


def test_info_names_the_schedule(either):
    info = either(TRIANGLE, beta_schedule_type="linear").info
    # The strongest field is 1.8, and one spin has the weakest term, 0.2.
    assert info["beta_range"] == pytest.approx([np.log(2) / 3.6, np.log(100) / 0.4])
    assert info["beta_schedule_type"] == "linear"
    assert either(TRIANGLE, **custom(1, 2)).info["beta_range"] is None
    assert either(TRIANGLE, (1, 2)).info["beta_range"] == (1, 2)
    assert either(TRIANGLE).info["beta_schedule_type"] == "geometric"


def test_no_sweeps_return_the_initial_states(either):
    starts = np.array([[1, 0, 0], [0, 1, 1]], np.int8), ["z", "m", "a"]
    options = {"initial_states": starts, "num_sweeps": 0}
    rows = [[-1, -1, 1], [1, 1, -1]]
    assert either(TRIANGLE, **options).record.sample.tolist() == rows
    assert either(TRIANGLE, num_reads=1, **options).record.sample.tolist() == rows[:1]
    assert either(TRIANGLE, num_reads=5, **options).record.sample.tolist()[:2] == rows
    tiled = either(TRIANGLE, num_reads=4, initial_states_generator="tile", **options)
    assert tiled.record.sample.tolist() == rows * 2


def test_the_search_never_loses_a_good_initial_state():
    bqm = glass(200)
    good = sample(bqm, seed=0)
    again = sample(bqm, initial_states=good, num_sweeps=1, seed=1)
    assert again.first.energy <= good.first.energy < sample(bqm, num_sweeps=1, seed=1).first.energy


@every_mode
@pytest.mark.parametrize("last", [1, 150, 300])
def test_an_interrupt_keeps_the_reads_so_far(either, mode, last):
    calls = itertools.count(1)
    options = {"num_reads": 300, "num_sweeps": 10, **mode}
    assert len(either(TRIANGLE, interrupt_function=lambda: next(calls) == last, **options)) == last
    assert len(either(TRIANGLE, interrupt_function=lambda: 1 / 0, **options)) == 1


@pytest.mark.parametrize(
    ("options", "error"),
    [
        ({"seed": -1}, ValueError),
        ({"seed": 2**31}, ValueError),
        ({"seed": 1.5}, TypeError),
        ({"num_reads": 0}, ValueError),
        ({"num_reads": 2.0}, TypeError),
        ({"num_sweeps": -1}, ValueError),
        ({"num_sweeps": 2.5}, (TypeError, ValueError)),
        ({"num_sweeps_per_beta": 0}, ValueError),
        ({"num_sweeps_per_beta": 1.0}, TypeError),
        ({"num_sweeps_per_beta": 3}, ValueError),
        ({"interrupt_function": 1}, TypeError),
        ({"beta_range": (1, 2, 3)}, ValueError),
        ({"beta_range": (-1, 2)}, ValueError),
        ({"beta_range": (0, 2)}, ValueError),
        ({"beta_schedule_type": "cubic"}, ValueError),
        ({"beta_schedule_type": "custom"}, ValueError),
        ({"beta_schedule": [1, 2]}, ValueError),
        (custom(), ValueError),
        (custom(1, -2), ValueError),
        (custom("hot", "cold"), ValueError),
        (custom(1, 2, num_sweeps=3), ValueError),
        (custom(1, 2, beta_range=(1, 3)), ValueError),
        ({"proposal_acceptance_criteria": "Glauber"}, ValueError),
        ({"initial_states": {"a": 1}}, ValueError),
        ({"initial_states_generator": "none"}, ValueError),
        ({"initial_states_generator": "tile"}, ValueError),
        ({"initial_states_generator": "zeros"}, ValueError),
    ],
    ids=str,
)
def test_bad_options(either, options, error):
    with pytest.raises(error):
        either(TRIANGLE, **options)


@pytest.mark.parametrize(
    ("bqm", "options", "message"),
    [
        (TRIANGLE, {"seconds": 1, "beta_range": (1, 2)}, "cannot go with a schedule"),
        (TRIANGLE, {"seconds": 0}, "seconds must be above zero"),
        (TRIANGLE, {"threads": 0}, "threads must be"),
        (TRIANGLE, custom(np.nan), "'beta_schedule' must be a sequence of numbers"),
        (dimod.BQM({"a": np.nan}, {}, 0, "SPIN"), {}, "unit 'a' is nan"),
    ],
)
def test_errors_of_neckers_own(bqm, options, message):
    with pytest.raises(ValueError, match=message):
        sample(bqm, **options)


def test_views_and_labels_that_cannot_be_sorted():
    bqm = dimod.BQM({"a": 1, 0: -1, (1, 2): 1}, {("a", 0): 3}, 0, "SPIN")
    assert sample(bqm).first.sample == {"a": -1, 0: 1, (1, 2): -1}
    assert sample(bqm.binary, num_reads=2).first.sample == {"a": 0, 0: 1, (1, 2): 0}


@pytest.mark.parametrize("label", [int, str, lambda i: 3 * i - 7, lambda i: (i,) if i % 2 else i])
def test_terms_give_the_rows_of_their_model(label):
    bqm = glass(30).relabel_variables({i: label(29 - i) for i in range(30)}, inplace=False)
    h, J, sampler = dict(bqm.linear), dict(bqm.quadratic), NeckerSampler()
    J[label(3), label(3)], options = 2.0, {"num_reads": 5, "num_sweeps": 3, "seed": 0}
    pairs = [
        (sampler.sample_ising(h, J, **options), dimod.BQM.from_ising(h, J)),
        (sampler.sample_qubo(J, **options), dimod.BQM.from_qubo(J)),
    ]
    for direct, model in pairs:
        built = sample(model, **options)
        assert list(direct.variables) == list(built.variables) and direct.vartype is model.vartype
        assert np.array_equal(direct.record, built.record)
        dimod.testing.assert_sampleset_energies(direct, model)
    assert sampler.sample_ising([1, -1], {"ab": 1}).first.energy == -3


def test_composites():
    sampler = dimod.TrackingComposite(dimod.TruncateComposite(NeckerSampler(), 3))
    assert "num_sweeps" in sampler.parameters
    assert len(sampler.sample(TRIANGLE, num_reads=10)) == 3
    cubic = dimod.HigherOrderComposite(NeckerSampler())
    result = cubic.sample_hubo({"abc": -2, "a": 0.5}, penalty_strength=5, num_reads=5, seed=0)
    assert result.first.energy == -1.5


def test_a_missing_dimod_is_explained():
    code = "import sys; sys.modules['dimod'] = None; import necker; necker.dimod"
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "install necker[dimod]" in result.stderr.splitlines()[-1]


@pytest.fixture(params=["sample", "sample_ising", "sample_qubo"])
def method(request):
    """Each way in, as a function of a model of bits. Rows are returned as bits too."""

    def call(bqm, **options):
        model = {
            "sample": [bqm],
            "sample_ising": bqm.to_ising()[:2],
            "sample_qubo": bqm.to_qubo()[:1],
        }[request.param]
        if request.param == "sample_ising" and isinstance(options.get("given"), dict):
            options["given"] = {name: 2 * bit - 1 for name, bit in options["given"].items()}
        return getattr(NeckerSampler(), request.param)(*model, **options).record.sample > 0

    return call


@every_mode
def test_an_unknown_keyword_gives_dimods_warning(method, mode):
    with pytest.warns(dimod.exceptions.SamplerUnknownArgWarning, match="'num_raeds'"):
        assert len(method(glass(5, "BINARY"), num_raeds=3, **mode)) == 1


@every_mode
@pytest.mark.parametrize("name", ANNEALS_KEYWORDS)
def test_every_keyword_of_anneal_is_read(method, mode, name):
    """A keyword that is dropped would let a meaningless value pass."""
    assert name in NeckerSampler().parameters
    with pytest.raises((TypeError, ValueError)):
        method(glass(30, "BINARY"), **{name: "nonsense"}, **mode)


@pytest.mark.parametrize(
    "options",
    [
        {"seconds": 1},
        {"target": 0},
        {"constraints": [("az", 1)]},
        {"keep": 1},
        {"chains": 64},
        {"executor": object()},
        {"device": "cuda"},
        {"progress": print},
    ],
    ids=lambda options: next(iter(options)),
)
def test_a_literal_schedule_refuses_what_it_cannot_obey(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        sample(TRIANGLE, beta_range=(1, 2), **options)


@every_mode
@pytest.mark.parametrize("size", [3, 40])
def test_every_row_has_the_given_values(method, mode, size):
    bqm = glass(size, "BINARY", share=0.7)
    unwanted = ~method(bqm, seed=0)[0, :3]
    given = dict(enumerate(unwanted.astype(int).tolist()))
    rows = method(bqm, given=given, num_reads=70, num_sweeps=20, seed=0, **mode)
    assert len(rows) == 70 and (rows[:, :3] == unwanted).all()


@pytest.mark.parametrize("size", [10, 40])
@pytest.mark.parametrize("given", [None, {0: 1, 7: 0}])
def test_every_row_meets_the_constraints(method, size, given):
    bqm, rules = glass(size, "BINARY", share=0.5), [(range(6), 5), (range(6, size), 1)]
    once = ((iter(units), count) for units, count in rules)
    rows = method(bqm, constraints=once, given=given, num_reads=20, num_sweeps=100, seed=0)
    assert rows[:, :6].sum(axis=1).tolist() == [5] * 20
    assert rows[:, 6:].sum(axis=1).tolist() == [1] * 20
    assert all((rows[:, unit] == bit).all() for unit, bit in (given or {}).items())
    allowed = [
        np.append(np.arange(6) != off, np.arange(6, size) == on)
        for off, on in itertools.product(range(6), range(6, size))
        if not given or (off != 0 and on != 7)
    ]
    energies = bqm.energies((rows.astype(np.int8), range(size)))
    least = bqm.energies((np.int8(allowed), range(size))).min()
    assert energies[-1] == pytest.approx(least)
    assert np.isclose(energies, least).mean() > 0.5


def test_constraints_hold_whatever_the_initial_states():
    start = {"initial_states": np.ones((5, 40), np.int8), "num_sweeps": 1}
    rows = sample(glass(40, "BINARY"), constraints=[(range(40), 2)], **start).record.sample
    assert rows.sum(axis=1).tolist() == [2] * 5


def test_keep_ends_the_rows_with_the_best_distinct_states():
    bqm = glass(10)
    lowest = np.sort(dimod.ExactSolver().sample(bqm).record.energy)[:4]
    assert sample(bqm, keep=4).record.energy == pytest.approx(lowest)
    energies = sample(bqm, keep=4, num_reads=9).record.energy
    assert len(energies) == 9 and energies[5:] == pytest.approx(lowest)
    assert len(sample(TRIANGLE, keep=20)) == 8
    assert len(sample(TRIANGLE, keep=20, num_reads=30)) == 30
    with pytest.raises(ValueError, match="'keep' must be at most 'num_reads'"):
        sample(bqm, keep=4, num_reads=3)


def test_the_search_reports_progress_and_uses_the_executor():
    class Counting(ThreadPoolExecutor):
        def submit(self, *task):
            tasks.append(task)
            return super().submit(*task)

    def stop(*_):
        raise KeyboardInterrupt

    tasks = []
    with Counting(1) as pool:
        sample(glass(200), executor=pool, chains=64, num_sweeps=20, device="cpu")
    assert tasks
    with pytest.raises(KeyboardInterrupt):
        sample(glass(200), progress=stop, seconds=600)


@every_mode
def test_anneals_names_stand_for_dwaves(method, mode):
    bqm, start = glass(30, "BINARY"), np.eye(30, dtype=np.int8)[:5]
    theirs = method(bqm, num_sweeps=2, initial_states=start, seed=1, **mode)
    assert np.array_equal(method(bqm, sweeps=2, start=start, seed=1, **mode), theirs)
    rows = [method(bqm, sweeps=1, num_reads=9, rng=rng, **mode).tolist() for rng in (1, 1, 2)]
    assert rows[0] == rows[1] != rows[2]
    for both in (
        {"sweeps": 2, "num_sweeps": 2},
        {"start": start, "initial_states": start},
        {"rng": 0, "seed": 0},
    ):
        with pytest.raises(ValueError, match="set the same thing"):
            method(bqm, **both, **mode)


@pytest.mark.parametrize(
    "schedule",
    [
        {"beta_range": (0.3, 0.3), "num_sweeps": 41},
        {"beta_range": (0.3, 0.3), "num_sweeps": 41, "beta_schedule_type": "linear"},
        custom(0.3, num_sweeps_per_beta=41),
        custom(0.3, num_sweeps_per_beta=41, randomize_order=True),
    ],
)
def test_a_constant_beta_gives_the_boltzmann_distribution(schedule):
    ring = dimod.BQM.from_ising({}, {(i, (i + 1) % 4): -1 for i in range(4)})
    rows = sample(ring, num_reads=8000, seed=0, **schedule).record.sample
    counts = np.bincount((rows > 0) @ [8, 4, 2, 1], minlength=16)
    energies = ring.energies((list(itertools.product([-1, 1], repeat=4)), range(4)))
    right, wrong = (np.exp(-beta * energies) for beta in (0.3, 0.22))  # -1.255 and -0.90
    assert chisquare(counts, 8000 * right / right.sum()).pvalue > 1e-6
    assert chisquare(counts, 8000 * wrong / wrong.sum()).pvalue < 1e-12
