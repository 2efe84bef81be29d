"""Model files: arrays and JSON in one safetensors file. Reading one runs no code."""

import json
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from necker.atomic import PathLike, check_outputs, replacing
from necker.tagged_json import decode, encode

FORMAT_VERSION = 3
# A safetensors file begins with the length of a JSON header, and then the header.
MAGIC = re.compile(rb'(?s)....\0\0\0\0\{"')
_KEY = "necker"


@dataclass(frozen=True, eq=False)
class Stored:
    """What a model file holds: the `kind` of model, its `details` and its named `arrays`."""

    kind: str
    details: dict[str, Any]
    arrays: Mapping[str, NDArray]


def write(path: PathLike, model: Stored) -> None:
    """Write a model file, whole or not at all."""
    check_outputs([path])
    # safetensors scrambles an array that is not contiguous.
    arrays = {name: np.asarray(array, order="C") for name, array in model.arrays.items()}
    details = encode(model.details)
    header = {
        "format_version": FORMAT_VERSION,
        "kind": model.kind,
        "details": details,
        "checksum": _checksum(details, arrays),
    }
    with replacing(path) as draft:
        draft.write_bytes(save(arrays, metadata={_KEY: json.dumps(header)}))


def read(path: PathLike) -> Stored:
    """Read a model file; refuse one that is damaged, foreign or from a newer format."""
    Path(path).open("rb").close()  # for the usual errors, which name the file
    try:
        with safe_open(path, "numpy") as file:
            text = (file.metadata() or {}).get(_KEY)
            if text is None:
                raise ValueError(f"{path}: this safetensors file holds no necker model")
            header = json.loads(text)
            if header["format_version"] > FORMAT_VERSION:
                raise ValueError(
                    f"{path}: this model has format version {header['format_version']}, and this "
                    f"necker reads up to version {FORMAT_VERSION}; upgrade necker"
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header["checksum"] != _checksum(header["details"], arrays):
            raise damaged(path, "its checksum does not match")
        return Stored(str(header["kind"]), _details(path, header), arrays)
    except (SafetensorError, json.JSONDecodeError, KeyError, TypeError) as error:
        raise ValueError(f"{path}: this is not a model file, or it is damaged ({error})") from None


def read_as(path: PathLike, kind: str, estimator: Any, described: str) -> Any:
    """The model, `rebuilt`, if it is of the `kind` that users know as `described`."""
    if (stored := read(path)).kind != kind:
        raise ValueError(f"{path}: this is a {stored.kind}, not {described}")
    return rebuilt(estimator, stored, path)


def rebuilt(estimator: Any, stored: Stored, path: PathLike) -> Any:
    """What the class `estimator` makes of a model that was read from `path`."""
    try:
        return estimator.from_stored(stored)
    except KeyError as error:
        raise damaged(path, f"it lacks {error}") from None
    except (AttributeError, IndexError, TypeError, ValueError) as error:
        raise damaged(path, error) from None


def is_model_file(path: PathLike) -> bool:
    """Whether a file begins as a model file does."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as stream:
        return MAGIC.match(stream.read(10)) is not None


def damaged(path: PathLike, cause: object) -> ValueError:
    """An error, ready to raise, for a model file whose parts do not fit together."""
    return ValueError(f"{path}: the model file is damaged: {cause}")


def _details(path: PathLike, header: dict[str, Any]) -> dict[str, Any]:
    try:
        return decode(header["details"]) if header["format_version"] > 1 else header["details"]
    except (ArithmeticError, IndexError, RecursionError, ValueError) as error:
        raise damaged(path, error) from None


def _checksum(details: Any, arrays: Mapping[str, NDArray]) -> int:
    total = zlib.crc32(json.dumps(details).encode())
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(f"{name} {array.dtype.name} {array.shape}".encode(), total)
        total = zlib.crc32(array.reshape(-1).view(np.uint8).data, total)
    return total
