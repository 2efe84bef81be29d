"""Values that JSON lacks, such as the dates and tuples that people use as labels, held in JSON.

Each becomes `{"$": kind, "is": content}`. Reading picks a kind from a fixed list, and runs no code.
"""

import datetime
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from importlib import import_module
from math import isfinite
from typing import Any, NamedTuple
from uuid import UUID

import numpy as np


class _Kind(NamedTuple):
    to_parts: Callable[[Any], Any]
    from_parts: Callable[[Any], Any]


def _pandas() -> Any:
    return import_module("pandas")


def _timestamp(parts: Any) -> Any:
    moment, zone = parts
    stamp = _pandas().Timestamp(moment)
    return stamp if zone is None else stamp.tz_localize("UTC").tz_convert(zone)


def _zone(stamp: Any) -> str | datetime.timezone | None:
    if stamp.tz is None:
        return None
    name = getattr(stamp.tz, "key", None) or getattr(stamp.tz, "zone", None)
    return name or datetime.timezone(stamp.utcoffset())


def _array_parts(array: Any) -> list[Any]:
    counts = array.astype(np.int64) if array.dtype.kind in "mM" else array
    return [str(array.dtype), counts.tolist()]


def _array(parts: Any) -> Any:
    if (dtype := np.dtype(parts[0])).itemsize > 1 << 16 or dtype.kind not in "iufmMS":
        raise ValueError(f"it holds an array of {dtype}")
    return np.array(parts[1], dtype)


def _in_iso_form(kind: Any) -> _Kind:
    return _Kind(kind.isoformat, kind.fromisoformat)


# By the name of the class. A subclass is saved as the nearest of these.
_KINDS = {
    "tuple": _Kind(list, tuple),
    "frozenset": _Kind(list, frozenset),
    "dict": _Kind(lambda x: [list(item) for item in x.items()], dict),
    "float": _Kind(float.__repr__, float),
    "bytes": _Kind(bytes.hex, bytes.fromhex),
    "Decimal": _Kind(str, Decimal),
    "Fraction": _Kind(lambda x: [x.numerator, x.denominator], lambda p: Fraction(p[0], p[1])),
    "UUID": _Kind(str, UUID),
    "date": _in_iso_form(datetime.date),
    "time": _in_iso_form(datetime.time),
    "datetime": _in_iso_form(datetime.datetime),
    "timedelta": _Kind(
        lambda x: [x.days, x.seconds, x.microseconds], lambda parts: datetime.timedelta(*parts)
    ),
    "timezone": _Kind(lambda x: x.utcoffset(None), datetime.timezone),
    "ndarray": _Kind(_array_parts, _array),
    "datetime64": _Kind(_array_parts, lambda parts: _array(parts)[()]),
    "timedelta64": _Kind(_array_parts, lambda parts: _array(parts)[()]),
    "Timestamp": _Kind(lambda x: [x.asm8, _zone(x)], _timestamp),
    "Timedelta": _Kind(lambda x: x.asm8, lambda span: _pandas().Timedelta(span)),
    "Period": _Kind(
        lambda x: [x.ordinal, x.freqstr], lambda p: _pandas().Period(ordinal=p[0], freq=p[1])
    ),
    "Interval": _Kind(lambda x: [x.left, x.right, x.closed], lambda p: _pandas().Interval(*p)),
}


def encode(value: Any) -> Any:
    """`value` in the types that JSON has, or a ValueError. NumPy's numbers become Python's.

    >>> encode(["a", np.int8(1), (b"b", 2.5)])
    ['a', 1, {'$': 'tuple', 'is': [{'$': 'bytes', 'is': '62'}, 2.5]}]
    """
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = value.item()
    elif isinstance(value, np.ndarray) and (
        value.dtype.kind in "bOUT" or value.dtype in (int, float)
    ):
        value = value.tolist()  # the list tells its type well enough
    if value is None or isinstance(value, str | int) or (type(value) is float and isfinite(value)):
        return value
    if isinstance(value, list):
        return [encode(item) for item in value]
    if isinstance(value, dict) and all(isinstance(key, str) and key != "$" for key in value):
        return {key: encode(item) for key, item in value.items()}
    for name in (kind.__name__ for kind in type(value).__mro__):
        if name in _KINDS:
            return {"$": name, "is": encode(_KINDS[name].to_parts(value))}
    raise ValueError(
        f"a model file cannot hold {value!r}, of type {type(value).__name__}; use strings, "
        "numbers, dates, bytes or tuples as labels"
    )


def decode(value: Any) -> Any:
    """Undo `encode`."""
    if isinstance(value, list):
        return [decode(item) for item in value]
    if not isinstance(value, dict):
        return value
    if "$" in value:
        return _KINDS[value["$"]].from_parts(decode(value["is"]))
    return {key: decode(item) for key, item in value.items()}
