"""A binary quadratic model as dimod's `to_serializable` writes it."""

import json
from collections.abc import Hashable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from necker.files.problem_file import ProblemFile
from necker.files.problems import meaning
from necker.files.problems.entries import Entries
from necker.files.source import Source, quoted
from necker.model.network import Network, Vartype


def read(source: ProblemFile) -> Network:
    """Read schema 2 or 3, without dimod."""
    fields = _load(source)
    kind = fields.get("type") if isinstance(fields, dict) else None
    if kind != "BinaryQuadraticModel":
        raise source.error(f"the JSON's type is {quoted(str(kind))}, not 'BinaryQuadraticModel'")
    version = fields.get("version")
    schema = str(version.get("bqm_schema") if isinstance(version, dict) else None)
    if not schema.startswith(("2.", "3.")):
        raise source.error(f"bqm_schema is {quoted(schema)}; versions 2 and 3 can be read")
    vartype = stated_vartype(source, "variable_type", fields.get("variable_type"))
    listed = _listed(source, fields, "variable_labels", "num_variables")
    names = labels(source, "variable_labels", listed)
    linear = _numbers(source, fields, "linear_biases", "num_variables")
    values = _numbers(source, fields, "quadratic_biases", "num_interactions")
    first, second = (
        _numbers(source, fields, key, "num_interactions", below=len(names))
        for key in ("quadratic_head", "quadratic_tail")
    )
    if (first == second).any():
        raise source.error(f"interaction {np.argmax(first == second)} joins a variable to itself")
    offset = fields.get("offset")
    if type(offset) not in (int, float):
        raise source.error("offset must be a number")
    entries = Entries(first, second, values, np.ones_like(first))
    found = "a dimod model in JSON"
    return meaning.model(source, found, entries, names, vartype, source.maximize, linear, offset)


def _load(source: Source) -> Any:
    try:
        return json.loads(source.text())
    except json.JSONDecodeError as error:
        raise source.error(
            f"the JSON is malformed or truncated: {error.msg}", error.lineno
        ) from None
    except RecursionError:
        raise source.error("the JSON is nested too deeply") from None


def stated_vartype(source: ProblemFile, key: str, stated: Any) -> Vartype:
    """What dimod's word under `key` means, unless an option contradicts it."""
    if stated not in ("SPIN", "BINARY"):
        raise source.error(f"{key} must be 'SPIN' or 'BINARY'")
    vartype: Vartype = "spin" if stated == "SPIN" else "binary"
    source.confirm(vartype)
    return vartype


def labels(source: Source, what: str, listed: list) -> tuple[Hashable, ...]:
    """Distinct names from JSON, which has lists for tuples."""
    try:
        names = tuple(map(_label, listed))
        if len(set(names)) == len(names):
            return names
    except (TypeError, RecursionError):
        raise source.error(f"{what} holds something that cannot be a label") from None
    raise source.error(f"{what} holds a label twice")


def _label(label: Any) -> Hashable:
    return tuple(map(_label, label)) if isinstance(label, list) else label


def _listed(source: Source, fields: dict, key: str, count_key: str) -> Any:
    items, count = fields.get(key), fields.get(count_key)
    if not isinstance(items, list):
        raise source.error(f"the list {key} is missing")
    if len(items) != count:
        raise source.error(f"{key} has {len(items):,} entries, but {count_key} is {count!r:.30}")
    return items


def _numbers(
    source: Source, fields: dict, key: str, count_key: str, below: int | None = None
) -> NDArray:
    """A list of biases or, with `below`, of indices."""
    items = _listed(source, fields, key, count_key)
    array = np.array([item if type(item) in (int, float) else np.nan for item in items], float)
    sound = np.isfinite(array)
    if below is not None:
        sound &= (array >= 0) & (array < below) & (array == np.floor(array))
    for k in np.flatnonzero(~sound)[:1]:
        rule = "a finite number" if below is None else f"an index from 0 to {below - 1}"
        raise source.error(f"{key}[{k}] is {items[k]!r:.30}; it must be {rule}")
    return array if below is None else array.astype(np.uint32)
