"""Make a network of a file that states its own objective and constraints."""

from typing import TYPE_CHECKING

import numpy as np

from necker.files.problem_file import ProblemFile
from necker.files.problems import meaning
from necker.files.problems.entries import Entries
from necker.files.problems.mixed_integer import ONE, MixedModel
from necker.model.network import Network
from necker.model.objective import Objective

if TYPE_CHECKING:
    from necker.model.program import Program


def sign(source: ProblemFile, maximised: bool) -> float:
    """-1 if the objective is to be maximised and else 1: as the file says, or else the caller."""
    if source.maximize not in (None, maximised):
        source.notes.append("the file states the opposite sense, which the option overrides")
        maximised = not maximised
    return -1.0 if maximised else 1.0


def network(
    source: ProblemFile, found: str, program: "Program", scale: float, value: str = "value"
) -> Network:
    """The network of a program whose energy, times `scale`, is the file's own value."""
    from necker.model.program_network import network_of

    summary = f"{found}, {'maximised' if scale < 0 else 'minimised'}"
    return network_of(program, Objective(value, scale), (summary, *source.notes))


def from_mixed(source: ProblemFile, found: str, model: MixedModel, maximised: bool) -> Network:
    """The network of a model whose row 0 is still in the file's own sense."""
    scale, terms = sign(source, maximised), model.terms
    model.terms = terms._replace(values=np.where(terms.rows == 0, scale, 1) * terms.values)
    bits = model.integral & (model.lower == 0) & (model.upper == 1)
    if len(model.labels) > 1 or not bits.all():
        return network(source, found, model.program(), scale)
    # A plain QUBO needs no program, and so no SciPy.
    constant = model.terms.first == ONE
    offset = scale * float(model.terms.values[constant].sum())
    rows, first, second, values = model.terms.where(~constant)
    entries = Entries(first, np.where(second == ONE, first, second), scale * values, rows)
    names = tuple(model.names)
    return meaning.model(source, found, entries, names, "binary", scale < 0, offset=offset)
