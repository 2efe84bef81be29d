"""Fit the maximum-entropy distribution (Jaynes 1957) whose marginals are the stated tables.

Tables that form a tree have a closed form. For one table over two hypotheses, that is Eq 6 of
Hinton & Sejnowski (1983) with its proper biases. Loops are fitted by L-BFGS on the convex dual.
"""

from collections.abc import Hashable, Sequence

import numpy as np

from necker.elimination.bucket_elimination import Elimination
from necker.elimination.ordering import find_order, variable_graph
from necker.elimination.tables import Tables
from necker.model.arrays import Floats
from necker.model.errors import ImpossibleError
from necker.model.factors import Factors, energies_of
from necker.model.network import Network

NamedTable = tuple[tuple[Hashable, ...], Floats]
# Tables typed with three decimals agree about this well.
ROUNDING = 2e-3
_MOST_MISFIT = 1e-6
MOST_ENTRIES = 2**24


def fit_tables(tables: Sequence[NamedTable]) -> list[NamedTable]:
    """A table of energies for each table of probabilities, all of which then hold together."""
    marginals: dict[Hashable, Floats] = {}
    homes: dict[Hashable, Hashable] = {}
    targets, energies, looped = [], [], False
    for scope, table in tables:
        shared = [axis for axis, name in enumerate(scope) if name in marginals]
        table = _rake(scope, table, shared, marginals)
        # A hypothesis's own probabilities must count once, however many tables state them.
        weights = table
        for axis in shared:
            weights = weights / np.maximum(_margin(table, axis), 1e-300)
        for axis, name in enumerate(scope):
            marginals.setdefault(name, _margin(table, axis).ravel())
        roots = {_root(homes, name) for name in scope}
        looped |= len(roots) < len(scope)
        homes.update(dict.fromkeys(roots, next(iter(roots))))
        targets.append(table)
        energies.append(energies_of(weights))
    scopes = [scope for scope, _ in tables]
    if looped:
        energies = _fit(scopes, targets, energies, {name: len(p) for name, p in marginals.items()})
    return list(zip(scopes, energies, strict=True))


def _root(homes: dict[Hashable, Hashable], name: Hashable) -> Hashable:
    while homes.setdefault(name, name) != name:
        homes[name] = homes[homes[name]]
        name = homes[name]
    return name


def _margin(table: Floats, axis: int) -> Floats:
    return table.sum(axis=tuple(set(range(table.ndim)) - {axis}), keepdims=True)


def _rake(
    scope: tuple[Hashable, ...], table: Floats, shared: list[int], marginals: dict[Hashable, Floats]
) -> Floats:
    """Remove, by iterative proportional fitting, a table's rounding against earlier marginals."""
    for axis in shared:
        here, before = _margin(table, axis).ravel(), marginals[scope[axis]]
        if (abs(here - before) > np.minimum(ROUNDING, np.maximum(here, before) / 20)).any():
            raise ValueError(
                f"the table over {list(scope)} gives {scope[axis]!r} the probabilities "
                f"{here.round(4).tolist()}, but its prior or an earlier table gives "
                f"{before.round(4).tolist()}; to state only how one depends on another, use a cue"
            )
    for axis in shared * (100 if len(shared) > 1 else 1):
        here = _margin(table, axis)
        table = table / np.maximum(here, 1e-300) * marginals[scope[axis]].reshape(here.shape)
    return table


def _fit(
    scopes: list[tuple[Hashable, ...]],
    targets: list[Floats],
    energies: list[Floats],
    sizes: dict[Hashable, int],
) -> list[Floats]:
    """Minimise log Z plus the stated mean energy, with gradients from bucket elimination."""
    from scipy.optimize import minimize

    index = {name: v for v, name in enumerate(sizes)}
    numbered = [[index[name] for name in scope] for scope in scopes]
    factors = Factors.listed(numbered, energies)
    wanted = Factors.listed(numbered, targets).energies
    # A network of these variables and scopes: infinite entries keep every table a table.
    blank = Factors.listed(numbered, [np.full(table.shape, np.inf) for table in targets])
    shape = Network.from_tables(dict(enumerate(map(range, sizes.values()))), blank)
    order = find_order(variable_graph(shape), shape.variables.sizes, MOST_ENTRIES)
    if order is None:
        raise ValueError("the joint tables form too many loops to be fitted; use links or factors")
    none = np.zeros(0, np.int64)
    elimination = Elimination(shape, order, 1.0, tables=Tables(factors, 0.0, 0.0, none, none))
    free = wanted > 0
    scale = np.sqrt(wanted[free])  # evens out the curvature

    def misfit(scaled: Floats) -> tuple[float, Floats]:
        factors.energies[free] = scaled / scale
        value = elimination.sum_out() + float(scaled @ scale)
        return value, (wanted - elimination.backward_pass())[free] / scale

    try:
        options = {"ftol": 0, "gtol": 1e-9, "maxiter": 2000, "maxcor": 30}
        start = factors.energies[free] * scale
        found = minimize(misfit, start, jac=True, method="L-BFGS-B", options=options)
        worst = abs(misfit(found.x)[1] * scale).max()
    except ImpossibleError:
        worst = np.inf
    if not worst < _MOST_MISFIT:
        raise ValueError("the joint tables contradict each other: no distribution has them all")
    parts = np.split(factors.energies, factors.table_starts[1:-1])
    return [part.reshape(table.shape) for part, table in zip(parts, targets, strict=True)]
