"""Hand the `constraints=` of `anneal` to the moves that keep counts, or else to a program."""

from typing import Any

import numpy as np

from necker.model.conditioning import Conditioned
from necker.model.errors import ImpossibleError
from necker.model.network import Network
from necker.optimise.constrained.recognition import own_groups
from necker.optimise.constrained.stated import StatedMatrix, StatedRow, stated_rows
from necker.optimise.constrained.structure import Cardinality, Structure, arrange


def constrain(network: Network, constraints: Any) -> tuple[Network, Structure | None]:
    """The network and a structure for counts that the moves can keep, or else a program's network.

    A structure, which has been read already, is passed on as it is.
    """
    if constraints is None or isinstance(constraints, Structure):
        return network, constraints
    entries = list(stated_rows(network, constraints))
    is_program = hasattr(network, "program")
    if not entries:
        return network, None if is_program else Structure()
    rules = [rule for entry in entries if (rule := _cardinality(network, entry))]
    if len(rules) == len(entries) and not (is_program or network.factors):
        rules = own_groups(network) + rules
        distinct = list({(rule.units.tobytes(), rule.count): rule for rule in rules}.values())
        structure = arrange(distinct, network.size)
        if len(structure.rules) == len(distinct):
            return network, structure
    from necker.optimise.constrained.restatement import with_rows

    return with_rows(network, entries), None


def declare(network: Network, constraints: Any) -> Structure:
    """The structure of these pairs (units, count) and of the network's own groups."""
    structure = constrain(network, constraints)[1]
    if structure is None:
        raise ValueError("these constraints are neither separate counts nor a grid")
    return structure


def declared_within(structure: Structure, rest: Conditioned) -> Structure:
    """What the clamps leave of declared rules, none of which may be lost."""
    left = structure.within(rest)
    on = rest.bits.copy()
    on[rest.free] = False
    if len(left.rules) < sum(on[rule.units].sum() < rule.count for rule in structure.rules):
        raise ImpossibleError("the given values leave no way to meet the declared constraints")
    return left


def _cardinality(network: Network, entry: StatedRow | StatedMatrix) -> Cardinality | None:
    """The rule, if the entry says that exactly so many of some units, and not none, are on."""
    if isinstance(entry, StatedMatrix) or entry.products or entry.lower != entry.upper:
        return None
    if entry.weights is not None and (network.vartype == "spin" or (entry.weights != 1).any()):
        return None
    if not (entry.lower.is_integer() and 1 <= entry.lower <= len(entry.units)):
        return None
    return Cardinality(np.sort(entry.units), int(entry.lower), declared=True)
