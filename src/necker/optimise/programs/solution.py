"""What `anneal` returns for a program."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from necker.model.program_network import ProgramNetwork
from necker.optimise.constrained.report import Constraint
from necker.optimise.solution import Solution
from necker.wording import counted


@dataclass(frozen=True, repr=False)
class RowConstraint(Constraint):
    """A stated constraint, of the `kind` "equality" or "inequality".

    Its sum, `found`, should lie from `lower` to `upper`; `count` is the upper limit if it has one,
    and else the lower. `label` is its name. One that is not `hard` may be broken at a price.
    """

    label: Hashable
    lower: float
    upper: float
    hard: bool

    def __repr__(self) -> str:
        verdict = "holds" if self.holds else "BROKEN" if self.hard else "soft, and not met"
        limits = f"{self.found:.12g} in [{self.lower:.12g}, {self.upper:.12g}]"
        return f"<Constraint {self.label!r}: {limits}: {verdict}>"


class ProgramSolution(Solution):
    """Its constraints are the program's rows, and its states are whole numbers."""

    network: ProgramNetwork

    @cached_property
    def constraints(self) -> tuple[RowConstraint, ...]:
        """The program's rows, and whether `state` meets each."""
        program, names = self.network.program, self.names
        rows, (starts, factors) = program.constraints, program.products
        members = [[name] for name in names]
        members += [[]] * (len(starts) - 1)
        for column in np.unique(rows.matrix.indices[rows.matrix.indices >= program.size]).tolist():
            listed = factors[starts[column - program.size] : starts[column - program.size + 1]]
            members[column] = [names[max(factor, ~factor)] for factor in listed.tolist()]
        sums, holding = (
            rows.matrix @ program.columns(self.state),
            program.violations(self.state) == 0,
        )
        parts = (part.tolist() for part in (sums, holding, rows.lower, rows.upper, rows.hard))
        report = []
        for row, (found, holds, lower, upper, hard) in enumerate(zip(*parts, strict=True)):
            columns = rows.matrix.indices[rows.matrix.indptr[row] : rows.matrix.indptr[row + 1]]
            units = tuple(dict.fromkeys(name for j in columns.tolist() for name in members[j]))
            kind, count = (
                "equality" if lower == upper else "inequality",
                upper if upper < np.inf else lower,
            )
            stated = rows.labels[row], lower, upper, hard
            report.append(RowConstraint(kind, units, count, found, holds, True, None, *stated))
        return tuple(report)

    @cached_property
    def feasible(self) -> bool | None:
        """Whether `state` meets every hard row; None if the program has no rows."""
        return self.energy < np.inf if len(self.network.program.constraints.lower) else None

    @property
    def structure(self) -> str:
        """The numbers of rows, such as "3 equalities, 1 soft constraint"."""
        rows = self.network.program.constraints
        equal = rows.lower == rows.upper
        parts = [
            f"{count:,} {one if count == 1 else several}"
            for count, one, several in (
                ((rows.hard & equal).sum(), "equality", "equalities"),
                ((rows.hard & ~equal).sum(), "inequality", "inequalities"),
            )
            if count
        ]
        if soft := int((~rows.hard).sum()):
            parts.append(counted(soft, "soft constraint"))
        return ", ".join(parts)
