"""Names of columns and labels of categories, to and from a model file's JSON."""

import datetime
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import pandas as pd

# For each tag: the type, its parts, and how to rebuild it. A subclass comes before its parent.
_FORMS: dict[str, tuple[type, Callable[[Any], tuple], Callable[..., Any]]] = {
    "interval": (pd.Interval, lambda x: (x.left, x.right, x.closed), pd.Interval),
    "period": (pd.Period, lambda x: (str(x.start_time), x.freqstr), pd.Period),
    "moment": (datetime.datetime, lambda x: (x.isoformat(),), pd.Timestamp),
    "day": (datetime.date, lambda x: (x.isoformat(),), datetime.date.fromisoformat),
    "time": (datetime.time, lambda x: (x.isoformat(),), datetime.time.fromisoformat),
    "duration": (datetime.timedelta, lambda x: (str(pd.Timedelta(x)),), pd.Timedelta),
    "decimal": (Decimal, lambda x: (str(x),), Decimal),
    "bytes": (bytes, lambda x: (x.hex(),), bytes.fromhex),
}


def to_json(label: Any) -> Any:
    """A tuple as a list, a type that JSON lacks as its tagged parts, and the rest as they are."""
    if isinstance(label, tuple):
        return [to_json(part) for part in label]
    for tag, (kind, parts, _) in _FORMS.items():
        if isinstance(label, kind):
            return {tag: to_json(parts(label))}
    return label


def from_json(value: Any) -> Any:
    """Undo `to_json`."""
    if isinstance(value, dict):
        ((tag, parts),) = value.items()
        return _FORMS[tag][2](*from_json(parts))
    return tuple(map(from_json, value)) if isinstance(value, list) else value
