"""The UAI competitions' files: models and evidence to read, marginals and log Z to write."""

import re
import warnings
from collections.abc import Hashable
from math import log
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from necker.atomic import PathLike, replacing
from necker.files.fields import Fields
from necker.files.request import Request
from necker.files.source import FileError, Source, quoted
from necker.model.arrays import Floats
from necker.model.factors import MAX_MEMBERS, Factors, energies_of
from necker.model.network import Network
from necker.model.objective import Objective
from necker.model.variables import ranks, starts_of

if TYPE_CHECKING:
    from necker.inference.beliefs import Beliefs

KINDS = ("MARKOV", "BAYES")
_PACKED = (".gz", ".xz", ".bz2")
_NOT_ZERO = re.compile(r"[^eE1-9]*[1-9]")
_ORDERS = {
    "standard": "the last variable of the scope changes fastest, as the standard says",
    "pgmpy": "the first variable of the scope changes fastest, as pgmpy writes",
    "pyagrum": "the child changes fastest, then its parents from the first, as pyAgrum writes",
}
# How far from 1 a sum of probabilities can be, if they have two decimals and if they have six.
_ROUNDED, _EXACT = 0.05, 1e-5


class EvidenceWarning(UserWarning):
    """An evidence file beside a model was applied without being asked for."""


class _Numbers:
    """A file's numbers in a row, after an optional first word. Line breaks mean nothing."""

    def __init__(self, source: Source, titled: bool) -> None:
        self.source, self.title, self.at = source, "", 0
        values = [np.zeros(0)]
        lines: list[NDArray] = [np.zeros(0, np.int32)]
        counts = lines.copy()
        for block in source.blocks("#", "#.*"):
            fields, own = block.fields, block.counts.copy()
            if titled and not self.title:
                [self.title], fields = fields[:1].texts(), fields[1:]
                own[0] -= 1
                if self.title.upper() not in KINDS:
                    cause = f"a UAI model starts with MARKOV or BAYES, not {quoted(self.title)}"
                    raise source.error(cause, block.lines[0])
            values.append(self._parse(fields, np.repeat(block.lines, own)))
            lines.append(block.lines.copy())
            counts.append(own)
        self.values, self._lines = np.concatenate(values), np.concatenate(lines)
        self._ends = np.cumsum(np.concatenate(counts))

    def _parse(self, fields: Fields, lines: NDArray) -> Floats:
        values = self.source.numbers(fields, lines)
        small = np.flatnonzero((values < 1e-310) & (values >= 0))
        codes, texts = fields[small].distinct()
        for k, text in enumerate(texts):
            if _NOT_ZERO.match(text):  # and a weight of zero would forbid its states
                line = lines[small[np.argmax(codes == k)]]
                raise self.source.error(f"an entry is too small for a float: {quoted(text)}", line)
        return values

    def line(self, at: int) -> int | None:
        """The line of number `at`."""
        row = min(int(np.searchsorted(self._ends, at, side="right")), len(self._lines) - 1)
        return int(self._lines[row]) if row >= 0 else None

    def error(self, cause: str, at: int) -> FileError:
        """An error that names the line of number `at`."""
        return self.source.error(cause, self.line(at))

    def whole(self, count: int, what: str, least: int, most: int) -> list[int]:
        """The next `count` numbers, each of which is `what`."""
        taken = self.values[self.at : self.at + count].tolist()
        for k, value in enumerate(taken):
            if not (least <= value <= most and value.is_integer()):
                cause = f"{what} is {value:g}; it must be a whole number from {least} to {most:,}"
                raise self.error(cause, self.at + k)
        if len(taken) < count:
            raise self.error(f"the file ends where {what} should be", len(self.values))
        self.at += count
        return list(map(int, taken))


def read(source: Source, request: Request) -> Network:
    """A model whose variables are 0, 1, ..., with the request's `evidence` applied.

    `evidence` is a file, or False for none. By default it is NAME.uai.evid if that lies beside the
    model, since published answers assume it; a warning and a note then say so.
    """
    request.confirm_probabilities(source)
    evidence = request.evidence
    numbers = _Numbers(source, titled=True)
    [count] = numbers.whole(1, "the number of variables", 0, 10**8)
    sizes = numbers.whole(count, "a variable's number of values", 1, MAX_MEMBERS)
    factors = _read_tables(numbers, sizes, request)
    notes = [
        f"a UAI {numbers.title.upper()} model of {count:,} variables and {len(factors):,} tables; "
        "a state's weight is the product of its entries"
    ]
    beside, observed = evidence_beside(source.path), {}
    if evidence is None or evidence is True:
        if evidence and not beside:
            raise source.error("no evidence file lies beside it")
        if beside and not beside.stat().st_size:
            notes.append(f"no evidence applied: {beside} is empty")
        elif observed := read_evidence(beside, sizes) if beside else {}:
            notes.append(
                f"applied {len(observed):,} observed values from {beside}, found beside it"
            )
            if evidence is None:
                advice = "evidence=True says so; evidence=False leaves them out"
                warnings.warn(f"{source.path}: {notes[-1]} ({advice})", EvidenceWarning, 3)
    elif evidence is not False:
        observed = read_evidence(evidence, sizes)
        notes.append(f"applied {len(observed):,} observed values from {evidence}")
    elif beside:
        notes.append(f"left out the evidence in {beside}, as asked")
    source.notes += notes
    try:
        network = Network.from_tables(
            dict(enumerate(map(range, sizes))),
            factors,
            objective=Objective("ln weight", -1.0),
            notes=source.notes,
        )
    except ValueError as error:
        raise source.error(str(error)) from None
    return network.with_evidence(observed) if observed else network


def _read_tables(numbers: _Numbers, sizes: list[int], request: Request) -> Factors:
    [tables] = numbers.whole(1, "the number of tables", 0, 10**9)
    first_scope = numbers.at
    arities, scopes = _read_scopes(numbers, tables, len(sizes))
    lengths = np.ones(tables)
    with np.errstate(over="ignore"):
        np.multiply.at(
            lengths, np.repeat(np.arange(tables), arities), np.array(sizes, float)[scopes]
        )
    lengths = lengths.clip(max=2**53).astype(np.int64)
    table: Any

    values, begin = numbers.values, numbers.at
    heads = begin + np.append(0, np.cumsum(lengths + 1.0))
    present = heads[:-1][heads[:-1] < len(values)].astype(np.int64)
    for table in np.flatnonzero(values[present] != lengths[: len(present)])[:1]:
        cause = f"table {table} should start with its length, {lengths[table]:,}"
        doubt = f"; or table {table - 1} has too many or too few entries" if table else ""
        raise numbers.error(f"{cause}, not {values[present[table]]:g}{doubt}", present[table])
    if heads[-1] > len(values):
        table = int(np.argmax(heads > len(values))) - 1
        cause = f"the file ends before table {table} has its {lengths[table]:,} entries"
        raise numbers.error(cause, len(values))
    if heads[-1] < len(values):
        raise numbers.error(f"numbers go on after the last of {tables:,} tables", int(heads[-1]))
    entries = np.delete(values[begin:], present - begin)
    for k in np.flatnonzero(~((entries >= 0) & (entries < np.inf)))[:1]:
        table = np.searchsorted(starts_of(lengths), k, side="right") - 1
        cause = f"table {table} has the entry {entries[k]:g}; entries are weights, not logarithms"
        raise numbers.error(f"{cause}: finite and not negative", begin + k + table + 1)
    if numbers.title.upper() == "BAYES":  # both writers keep to the standard for MARKOV
        if not (writer := request.answer("standard")):
            children = np.append(np.array(sizes, np.int64)[scopes], 1)[starts_of(arities)[1:] - 1]
            _check_sums(numbers, request, entries, lengths, np.where(arities, children, 1), present)
            _check_parents(numbers, request, arities, first_scope)
        elif writer != "standard":
            numbers.source.notes.append(f"in each table, {_ORDERS[writer]}")
            # Reversing the order of a table's axes is the same as reversing its scope.
            rank, last = ranks(arities), np.repeat(arities, arities) - 1 - (writer == "pyagrum")
            scopes = scopes[np.arange(len(scopes)) + np.where(rank <= last, last - 2 * rank, 0)]
    return Factors.of(arities, scopes, lengths, energies_of(entries))


def _check_sums(
    numbers: _Numbers,
    request: Request,
    entries: Floats,
    lengths: NDArray,
    children: NDArray,
    heads: NDArray,
) -> None:
    """Ask if more tables sum to 1 only in pgmpy's order than only in the standard's.

    `children` has the number of values of each scope's last variable. Tables that sum to 1 in
    neither order say nothing: some files have evidence folded into them.
    """
    if not len(lengths):
        return
    rank, rows = ranks(lengths), lengths // children
    starts = starts_of(rows)[:-1]
    errors = []
    for row in (rank // np.repeat(children, lengths), rank % np.repeat(rows, lengths)):
        sums = np.bincount(np.repeat(starts, lengths) + row, entries)
        errors.append(np.maximum.reduceat(abs(sums - 1), starts))
    standard, pgmpy = (
        (own < _ROUNDED) & (other > 2 * own + _EXACT) for own, other in (errors, errors[::-1])
    )
    if pgmpy.sum() > standard.sum():
        table = int(np.argmax(pgmpy))
        doubt = f"table {table} sums to 1 only if its axes are not in the standard's order"
        choices = {word: _ORDERS[word] for word in ("pgmpy", "standard")}
        raise request.ask(numbers.source, doubt, choices, numbers.line(heads[table]))


def _check_parents(numbers: _Numbers, request: Request, arities: NDArray, begin: int) -> None:
    """Ask about scopes that each end in a comment, which is the only sign of pyAgrum's order."""
    if arities.max(initial=0) < 3:
        return
    heads = begin + starts_of(arities + 1)[:-1]
    commented = {
        line
        for start, text in numbers.source.texts()
        if "#" in text
        for line, row in enumerate(text.split("\n"), start)
        if "#" in row
    }
    if all(numbers.line(head) in commented for head in heads):
        doubt = "each scope ends in a comment, as pyAgrum writes, whose order is not standard"
        choices = {word: _ORDERS[word] for word in ("pyagrum", "standard")}
        raise request.ask(numbers.source, doubt, choices, numbers.line(heads[np.argmax(arities)]))


def _read_scopes(numbers: _Numbers, tables: int, count: int) -> tuple[NDArray, NDArray]:
    """How many variables each table has, and which."""
    values, begin, end = numbers.values, numbers.at, len(numbers.values)
    at, listed = begin, values.data  # which is quicker to index
    heads: list[int] = []
    for _ in range(tables):
        if at >= end or not 0 <= (arity := listed[at]) <= count or arity % 1 or at + arity >= end:
            break
        heads.append(at - begin)
        at += 1 + int(arity)
    arities = values[begin:at][heads].astype(np.int64)
    scopes, owners = np.delete(values[begin:at], heads), np.repeat(np.arange(len(heads)), arities)
    wrong = owners[~((scopes >= 0) & (scopes < count) & (scopes == np.floor(scopes)))]
    if len(wrong) or len(heads) < tables:  # read that table slowly, to name its fault
        table = wrong[0] if len(wrong) else len(heads)
        numbers.at = begin + heads[table] if len(wrong) else at
        [arity] = numbers.whole(1, f"the number of variables in table {table}", 0, count)
        numbers.whole(arity, f"a variable of table {table}", 0, count - 1)
    pairs = np.sort(owners * count + scopes.astype(np.int64))
    for table in pairs[1:][pairs[1:] == pairs[:-1]][:1] // max(count, 1):
        raise numbers.error(f"table {table} names a variable twice", begin + heads[table])
    numbers.at = at
    return arities, scopes.astype(np.int64)


def evidence_beside(model: Path) -> Path | None:
    """NAME.uai.evid, or else NAME.evid, for a model called NAME.uai, compressed or not."""
    plain = model.with_suffix("") if model.suffix.lower() in _PACKED else model
    stems = model.name, plain.name, plain.stem
    names = (stem + ".evid" + packing for stem in stems for packing in ("", *_PACKED))
    return next((path for path in map(model.with_name, names) if path.is_file()), None)


def read_evidence(path: PathLike, sizes: list[int]) -> dict[Hashable, int]:
    """A count, then pairs of variable and value. The older form has the number of cases first."""
    numbers = _Numbers(Source(path), titled=False)
    values = numbers.values
    if not len(values):
        raise numbers.source.error("the file is empty; for no evidence, write 0")
    if len(values) % 2 == 0 and values[0] == 1 and 2 * values[1] == len(values) - 2:
        numbers.at = 1
    [count] = numbers.whole(1, "the number of observed variables", 0, 10**8)
    if (left := len(values) - numbers.at) != 2 * count:
        cause = f"the count is {count:,}, but {left:,} numbers follow rather than {2 * count:,}"
        raise numbers.error(f"{cause}; a file holds one case, as pairs of variable and value", 0)
    observed: dict[Hashable, int] = {}
    for _ in range(count):
        [variable] = numbers.whole(1, "an observed variable", 0, len(sizes) - 1)
        [value] = numbers.whole(1, f"the value of variable {variable}", 0, sizes[variable] - 1)
        if observed.setdefault(variable, value) != value:
            raise numbers.error(f"variable {variable} is given two values", numbers.at - 1)
    return observed


def write_marginals(path: PathLike, beliefs: "Beliefs") -> None:
    """A .MAR file: for each variable, its number of values and their probabilities."""
    words = [str(len(beliefs.by_name))]
    for probabilities in beliefs.by_name.values():
        words += [str(len(probabilities)), *(f"{p:.12g}" for p in probabilities.values())]
    _write(path, f"MAR\n{' '.join(words)}\n")


def write_log_z(path: PathLike, beliefs: "Beliefs") -> None:
    """A .PR file, which holds the logarithm of Z to base 10."""
    _write(path, f"PR\n{beliefs.log_z / log(10):.12g}\n")


def _write(path: PathLike, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, encoding="ascii")
