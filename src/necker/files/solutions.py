"""Write what a search found, in the form that a file's suffix names."""

import json
from collections.abc import Hashable, Sequence
from math import isclose
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from necker.files.results import finite_or_none, write_lines, write_state

if TYPE_CHECKING:
    from necker.optimise.solution import Solution


def by_variable(best: "Solution") -> tuple[Sequence[Hashable], NDArray]:
    """The names and values of the file's own variables, where a group of units is one."""
    if not best.network.groups and not best.network.labels:
        return best.names, best.state
    named = best.as_dict()
    return list(named), np.fromiter(named.values(), object)


def reached(best: "Solution", target: float) -> bool:
    """Whether the value is `target` or better, rounding apart."""
    beyond = best.value >= target if best.sense == "max" else best.value <= target
    return beyond or best.stopped == "target" or isclose(best.value, target, rel_tol=1e-12)


def as_json(best: "Solution", source: Path, target: float | None = None) -> str:
    """One JSON object on the solution of the file `source`. Null stands for an infinite figure."""
    aim = {} if target is None else {"target": target, "target_reached": reached(best, target)}
    network, (names, state) = best.network, by_variable(best)
    record: dict[str, Any] = {
        "value": best.value,
        "sense": best.sense,
        "objective": network.objective.name,
        **aim,
        "proven": best.proven,
        "bound": best.bound,
        "method": best.method,
        "structure": best.structure,
        "feasible": best.feasible,
        "constraints": [_finite(vars(constraint)) for constraint in best.constraints],
        "stopped": best.stopped,
        "seconds": best.seconds,
        "sweeps": best.sweeps,
        "energy": best.energy,
        "file": str(source),
        "notes": network.notes,
        "vartype": _vartype(network),
        "names": list(names),
        "state": state.tolist(),
    }
    return json.dumps(_finite(record), allow_nan=False, default=_plain)


def write_solution(path: Path, best: "Solution", source: Path, target: float | None = None) -> None:
    """Write all of `as_json` (.json), or else the state as `write_state` does."""
    if path.suffix.lower() == ".json":
        write_lines(path, [as_json(best, source, target)])
    else:
        write_state(path, *by_variable(best))


def _finite(record: dict[str, Any]) -> dict[str, Any]:
    return {key: finite_or_none(value) for key, value in record.items()}


def _vartype(network: Any) -> str:
    """The kind of all its variables; "integer" unless all are bits or all are spins."""
    program = getattr(network, "program", None)
    if program and (network.integers | (program.spins != (network.vartype == "spin"))).any():
        return "integer"
    return network.vartype


def _plain(value: Any) -> Any:
    return value.item() if isinstance(value, np.generic) else str(value)
