"""dimod's binary format, read through dimod."""

import io
import struct
from typing import Any

import numpy as np

from necker.files.problems import meaning
from necker.files.problems.entries import Entries
from necker.files.source import FileError, Source
from necker.model.network import Network, Vartype

MAGIC = b"DIMODBQM"


def read(source: Source, request: meaning.Request) -> Network:
    """Read version 1 or 2."""
    dimod = import_dimod(source)
    content = source.whole()
    try:
        _check_body(source, content)
        bqm = dimod.BinaryQuadraticModel.from_file(content)
    except FileError:
        raise
    except (ValueError, TypeError, LookupError, RuntimeError, struct.error) as error:
        raise source.error(f"this is no whole and sound BQM file: {error}") from None
    vartype: Vartype = "spin" if bqm.vartype is dimod.SPIN else "binary"
    request.confirm(source, vartype)
    names = tuple(bqm.variables)
    linear, (first, second, values), offset = bqm.to_numpy_vectors(names)
    entries = Entries(first, second, values.astype(np.float64), np.ones_like(first))
    found, offset = "a dimod model in binary", float(offset)
    return meaning.model(source, found, entries, names, vartype, request.maximize, linear, offset)


def import_dimod(source: Source) -> Any:
    """dimod, or an error that says how to get it."""
    try:
        import dimod
    except ImportError:
        raise source.error("this format needs dimod: install necker[dimod]") from None
    return dimod


def _check_body(source: Source, content: bytes) -> None:
    """dimod trusts the counts and indices in a file, and writes outside its memory on bad ones."""
    from dimod.serialization.fileview import read_header

    stream = io.BytesIO(content)
    header = read_header(stream, MAGIC).data
    size, links = header["shape"]
    bias = np.dtype(header["dtype"])
    units = np.dtype([("start", header["ntype"]), ("bias", bias)])
    neighbours = np.dtype([("unit", header["itype"]), ("bias", bias)])
    begin = stream.tell() + bias.itemsize
    middle = begin + size * units.itemsize
    if min(size, links) < 0 or middle + 2 * links * neighbours.itemsize > len(content):
        promise = f"the header promises {size:,} variables and {links:,} interactions"
        raise source.error(f"{promise}, but the file is truncated at byte {len(content):,}")
    starts = np.frombuffer(content, units, size, begin)["start"].astype(np.int64)
    ends = np.frombuffer(content, neighbours, 2 * links, middle)["unit"].astype(np.int64)
    degrees = np.diff(starts, append=2 * links)
    if (degrees < 0).any() or degrees.sum() != len(ends) or ((ends < 0) | (ends >= size)).any():
        raise source.error("an index is out of range: the file is damaged")
    owners = np.repeat(np.arange(size), degrees)
    pairs, mirrored = owners * size + ends, np.sort(ends * size + owners)
    if (owners == ends).any() or (pairs != mirrored).any():
        raise source.error("the two ends of an interaction disagree: the file is damaged")
