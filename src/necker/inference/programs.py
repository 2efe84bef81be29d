"""Ask a question of a program's tables, and give the answer in the program's own words."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from necker.inference.beliefs import Beliefs, Draws
from necker.model.errors import NotMixedError
from necker.model.tabulation import Tabulation

Answer = TypeVar("Answer", Beliefs, Draws)


def by_tables(network: Any, given: Mapping | None, ask: Callable[..., Answer]) -> Answer:
    """`ask` takes a network of tables and `given`."""
    tables = Tabulation(network)
    try:
        return _restated(ask(tables.network, tables.given(given)), tables)
    except NotMixedError as error:
        if error.result is not None:
            error.result = _restated(error.result, tables)
        raise


def _restated(answer: Any, tables: Tabulation) -> Any:
    """Beliefs on integers, or on bits and spins together, keep the tables' labelled values."""
    source = tables.source
    if isinstance(answer, Draws):
        return replace(answer, network=source, states=tables.states(answer.states))
    if source.vartype == "spin":
        curve = answer.curve and replace(
            answer.curve,
            magnetisations=2 * answer.curve.magnetisations - 1,
            magnetisation_errors=2 * answer.curve.magnetisation_errors,
        )
        return replace(
            answer,
            network=source,
            magnetisation=2 * answer.magnetisation - 1,
            magnetisation_error=2 * answer.magnetisation_error,
            curve=curve,
        )
    if source.integers.any() or source.program.spins.any():
        return answer
    return replace(answer, network=source)
