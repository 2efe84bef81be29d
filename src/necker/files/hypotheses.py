"""Hypotheses written in TOML. Each part of the file is a method of `Hypotheses`."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from necker.files.problem_file import ProblemFile
from necker.files.source import FileError, Source
from necker.inference.hypotheses import Hypotheses
from necker.model.network import Network
from necker.model.variables import nearest

MAX_BYTES = 1 << 26
_DEEP_KEY = re.compile(r"(\.[^.,\n]{1,100}){100}")
# For each kind of [[entry]], the keys that it needs and those that it may have.
_ENTRIES = {
    "joint": (("of", "table"), ()),
    "cue": (("name", "of"), ("if_true", "if_false", "table", "values")),
    "link": (("between", "ratio"), ()),
    "factor": (("of", "table"), ()),
}
_SECTIONS = ("hypotheses", "soft_evidence", "given")


def read(source: ProblemFile) -> Network:
    """The network that a TOML file of hypotheses describes."""
    source.confirm_probabilities()
    with _naming(source, "this is not valid TOML"):
        text = source.decode(source.whole(MAX_BYTES))
        if deep := _DEEP_KEY.search(text):  # tomllib takes memory as the square of its depth
            raise source.error("this key has too many parts", text.count("\n", 0, deep.start()) + 1)
        document = tomllib.loads(text)
    with _naming(source, "at the top"):
        _check_keys(document, (), (*_SECTIONS, *_ENTRIES))
    model = Hypotheses()
    with _naming(source, "in [hypotheses]"):
        for name, prior in _section(document, "hypotheses").items():
            if isinstance(prior, list):
                model.add(name, values=prior or None)
            else:
                model.add(name, prior)
    for kind, keys in _ENTRIES.items():
        entries = document.get(kind, [])
        if not isinstance(entries, list) or not all(isinstance(e, dict) for e in entries):
            raise source.error(f"write each {kind} under its own heading [[{kind}]]")
        for number, entry in enumerate(entries, 1):
            with _naming(source, f"in [[{kind}]] number {number}"):
                _check_keys(entry, *keys)
                _enter(model, kind, entry, document.get("hypotheses", {}))
    for section, enter in (("soft_evidence", model.soft_evidence), ("given", model.observe)):
        with _naming(source, f"in [{section}]"):
            for name, value in _section(document, section).items():
                enter(name, value)
    notes = ["hypotheses; a state's energy is minus the logarithm of its weight"]
    if given := document.get("given"):
        notes.append(f"applied {len(given):,} observed values from its [given] section")
    with _naming(source, "in [[joint]]"):
        network = model.network(notes)
    if not network.size:
        raise source.error("there are no hypotheses; list them under [hypotheses]")
    return network


def _enter(model: Hypotheses, kind: str, entry: dict[str, Any], declared: Mapping) -> None:
    if kind == "cue":
        if not isinstance(entry["name"], str):
            raise ValueError(f"name must be text; got {entry['name']!r}")
        model.cue(**entry)
    elif kind == "factor":
        model.factor(entry["of"], entry["table"])
    elif kind == "joint":
        # In a file, a name that is not listed is more likely a slip than a new hypothesis.
        for name in entry["of"] if isinstance(entry["of"], list) else [entry["of"]]:
            if not isinstance(name, str) or name not in declared:
                hint = f"; the nearest are {nearest(str(name), declared)}" if declared else ""
                raise ValueError(f"{name!r} is not listed under [hypotheses]{hint}")
        model.joint(entry["of"], entry["table"])
    else:
        between = entry["between"]
        several = isinstance(between, list) and between and isinstance(between[0], list)
        for pair in between if several else [between]:
            if not isinstance(pair, list) or len(pair) != 2:
                raise ValueError(f"between takes two names, or a list of such pairs; got {pair!r}")
            model.link(pair[0], pair[1], entry["ratio"])


def _section(document: dict[str, Any], name: str) -> dict[str, Any]:
    section = document.get(name, {})
    if not isinstance(section, dict):
        raise ValueError(f"expected lines of NAME = VALUE under the heading [{name}]")
    return section


def _check_keys(entry: dict[str, Any], needed: tuple[str, ...], others: tuple[str, ...]) -> None:
    for key in entry:
        if key not in needed + others:
            raise ValueError(f"unknown key {key!r}; the keys are {', '.join(needed + others)}")
    for key in needed:
        if key not in entry:
            raise ValueError(f"the key {key!r} is missing")


@contextmanager
def _naming(source: Source, place: str) -> Iterator[None]:
    try:
        yield
    except FileError:
        raise
    except (ValueError, RecursionError) as error:
        raise source.error(f"{place}: {error}") from None
