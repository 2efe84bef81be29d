"""Write beliefs and draws, in the form that a file's suffix names."""

from collections.abc import Iterator
from itertools import chain
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np

from necker.atomic import check_suffix, replacing_stream
from necker.files import results
from necker.files.results import as_text, write_json, write_table
from necker.files.uai import write_log_z, write_marginals
from necker.inference.beliefs import Beliefs, Draws

BELIEF_SUFFIXES = (".MAR", ".PR", ".csv", ".tsv", ".json")
DRAW_SUFFIXES = (".csv", ".tsv", ".npy")
BYTES_AT_ONCE = 1 << 20


def as_record(beliefs: Beliefs, mixed: bool = True) -> dict[str, Any]:
    """Beliefs for JSON, which has no infinity: null stands for it."""
    lists: dict[str, dict[str, list]] = {"marginals": {}, "errors": {}, "values": {}}
    for name, label, probability, error in beliefs.rows(every_value=True):
        value = label if isinstance(label, int) else str(label)
        for by_name, entry in zip(
            lists.values(), (probability, _finite(error), value), strict=True
        ):
            by_name.setdefault(str(name), []).append(entry)
    means = ("log_z", "energy", "magnetisation")
    figures = ("temperature", *(name + part for name in means for part in ("", "_error")))
    checks = beliefs.mixing.checks if beliefs.mixing else {}
    return {
        "method": beliefs.method,
        "mixed": mixed,
        **{name: _finite(getattr(beliefs, name)) for name in figures},
        "checks": {name: _finite(value) for name, value in checks.items()},
        "notes": beliefs.network.notes,
        **lists,
    }


def _finite(value: float) -> float | None:
    return float(value) if isfinite(value) else None


def write_beliefs(path: Path, beliefs: Beliefs) -> None:
    """Write marginals (.MAR), log Z (.PR), a row for each value (.csv, .tsv), or all (.json)."""
    check_suffix(path, BELIEF_SUFFIXES)
    suffix = path.suffix.lower()
    if suffix == ".mar":
        write_marginals(path, beliefs)
    elif suffix == ".pr":
        write_log_z(path, beliefs)
    elif suffix == ".json":
        write_json(path, as_record(beliefs))
    else:
        listed = beliefs.rows(every_value=True)
        rows = ((as_text(a), as_text(b), str(p), str(error)) for a, b, p, error in listed)
        write_table(path, ["variable", "value", "probability", "error"], rows)


def write_draws(path: Path, draws: Draws) -> None:
    """Write the array of states (.npy), or a column of values for each variable (.csv, .tsv)."""
    check_suffix(path, DRAW_SUFFIXES)
    if path.suffix.lower() == ".npy":
        with replacing_stream(path) as stream:
            np.save(stream, draws.states)
    else:
        results.write_bytes(path, _lines(draws, results.separator_of(path)))


def _lines(draws: Draws, separator: str) -> Iterator[bytes]:
    network, variables = draws.network, draws.network.variables
    yield results.header_line(network.domains, separator)
    places: dict[str, int] = {}
    labels = map(str, chain.from_iterable(network.domains.values()))
    codes = np.array([places.setdefault(label, len(places)) for label in labels], np.int32)
    fields = results.as_fields(list(map(as_text, places)), separator)
    batch = BYTES_AT_ONCE // ((network.size + 1) * (8 + max(map(len, fields), default=0))) + 1
    for start in range(0, len(draws), batch):
        values = variables.from_bits(draws.states[start : start + batch] > 0)
        yield results.coded_rows(fields, codes[variables.starts[:-1] + values], separator)
