"""The ways between networks and programs."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from necker.model.arrays import Floats, Integers
from necker.model.network import Network, ProgramNetwork, network_of
from necker.model.program import Constraints, Products, Program
from necker.model.program_rows import hard_rows, stacked
from necker.model.variables import ranks, starts_of

__all__ = ["ProgramNetwork", "hard_rows", "network_of", "program_of"]


def program_of(network: Network) -> Program:
    """The program over a network's units in which every state has the same energy.

    Links and finite entries of tables become products. Groups and forbidden entries become rows.
    """
    if isinstance(network, ProgramNetwork):
        return network.program
    graph, size = network.graph, network.size
    first, second = graph.owners(), graph.neighbours
    once = first < second
    factors = np.column_stack([first[once], second[once]]).astype(np.int64).ravel()
    degrees, costs = np.full(len(factors) // 2, 2), [network.linear, network.couplings[once]]
    offset, rows = network.offset, []
    if network.groups:
        rows.append(_group_rows(network))
    if network.factors:
        entries, literals = _table_literals(network)
        energies = network.factors.energies
        counts = np.bincount(entries, minlength=len(energies))
        priced = np.isfinite(energies) & (energies != 0)
        offset += energies[priced & (counts == 0)].sum()
        lone = (priced & (counts == 1))[entries]
        matrix, constants = _literal_sums(entries[lone], literals[lone], (len(energies), size))
        finite = np.where(priced, energies, 0)
        costs[0], offset = costs[0] + finite @ matrix, offset + finite @ constants
        several = priced & (counts > 1)
        factors = np.append(factors, literals[several[entries]])
        degrees = np.append(degrees, counts[several])
        costs.append(energies[several])
        rows.append(_forbidden_rows(network, entries, literals, counts))
    program = Program(
        network.names,
        np.full(size, network.off),
        np.ones(size, np.int64),
        np.full(size, network.vartype == "spin"),
        Products(starts_of(degrees), factors),
        np.concatenate(costs),
        float(offset),
        hard_rows(csr_array((0, size + len(degrees))), np.zeros(0), np.zeros(0), ()),
    )
    return replace(program, constraints=stacked(program, rows))


def _group_rows(network: Network) -> Constraints:
    counts = np.array([len(group.units) for group in network.groups])
    members = np.concatenate([sorted(group.units) for group in network.groups])
    entries = np.ones(len(members)), members, starts_of(counts)
    sums = 1.0 + network.off * (counts - 1)
    labels = [group.name for group in network.groups]
    return hard_rows(csr_array(entries, (len(counts), network.size)), sums, sums, labels)


def _table_literals(network: Network) -> tuple[Integers, Integers]:
    """For each variable of each entry of the tables: the entry, and the factor that selects it."""
    tables, variables = network.factors, network.variables
    owners = np.repeat(np.arange(len(tables)), tables.lengths)
    entries = np.repeat(np.arange(len(owners)), tables.arities[owners])
    places = tables.scope_starts[owners[entries]] + ranks(tables.arities[owners])
    variable, strides = tables.scopes[places], tables.strides(variables.sizes)[places]
    values = ranks(tables.lengths)[entries] // strides % variables.sizes[variable]
    at = variables.starts[variable] + values
    literals = variables.units[at]
    off = literals < 0
    literals[off] = ~variables.units[at[off] + 1]
    return entries, literals


def _literal_sums(
    rows: Integers, literals: Integers, shape: tuple[int, int]
) -> tuple[csr_array, Floats]:
    """Each row's sum of literals, as a matrix over the units and a constant."""
    negated = literals < 0
    matrix = csr_array((1.0 - 2 * negated, (rows, np.where(negated, ~literals, literals))), shape)
    return matrix, np.bincount(rows[negated], minlength=shape[0]).astype(float)


def _forbidden_rows(
    network: Network, entries: Integers, literals: Integers, counts: Integers
) -> Constraints:
    """For each infinite entry, a row that keeps its literals from being all true."""
    tables, names = network.factors, list(network.domains)
    banned = np.isinf(tables.energies)
    chosen, shape = banned[entries], (int(banned.sum()), network.size)
    matrix, constants = _literal_sums(
        (np.cumsum(banned) - 1)[entries[chosen]], literals[chosen], shape
    )
    scopes = np.split(tables.scopes, tables.scope_starts[1:-1])
    words = [f"the table over {[names[v] for v in scope]}" for scope in scopes]
    labels = [words[table] for table in np.repeat(np.arange(len(tables)), tables.lengths)[banned]]
    return hard_rows(matrix, np.full(shape[0], -np.inf), counts[banned] - 1 - constants, labels)
