"""dimod's binary format: a JSON header, the offset, the units, their neighbours and the labels."""

import json
import struct

import numpy as np

from necker.files.problem_file import ProblemFile
from necker.files.problems import meaning
from necker.files.problems.dimod_json import labels, stated_vartype
from necker.files.problems.entries import Entries
from necker.files.source import FileError
from necker.model.network import Network

MAGIC = b"DIMODBQM"
_FLOATS = {kind.name: kind for kind in map(np.dtype, ("<f4", "<f8"))}
_INTEGERS = {kind.name: kind for kind in map(np.dtype, ("<i4", "<u4", "<i8", "<u8"))}


def read(source: ProblemFile) -> Network:
    """Read version 1 or 2."""
    try:
        return _read(source, source.whole())
    except FileError:
        raise
    except (ValueError, TypeError, LookupError, RecursionError, struct.error) as error:
        raise source.error(f"this is no whole and sound BQM file: {error}") from None


def _read(source: ProblemFile, content: bytes) -> Network:
    magic, version, _, length = struct.unpack_from("<8sBBI", content)
    if magic != MAGIC or version not in (1, 2):
        raise ValueError("only versions 1 and 2 can be read")
    begin = struct.calcsize("<8sBBI") + length
    header = json.loads(content[begin - length : begin])
    vartype = stated_vartype(source, "vartype", header["vartype"])
    size, links = header["shape"]
    bias = _FLOATS[header["dtype"]]
    start, unit = _INTEGERS[header["ntype"]], _INTEGERS[header["itype"]]
    unit_type = np.dtype([("start", start), ("bias", bias)])
    neighbour_type = np.dtype([("unit", unit), ("bias", bias)])
    middle = begin + bias.itemsize + size * unit_type.itemsize
    end = middle + 2 * links * neighbour_type.itemsize
    if min(size, links) < 0 or end > len(content):
        promise = f"the header promises {size:,} variables and {links:,} interactions"
        raise source.error(f"{promise}, but the file is truncated at byte {len(content):,}")
    offset = float(np.frombuffer(content, bias, 1, begin)[0])
    units = np.frombuffer(content, unit_type, size, begin + bias.itemsize)
    neighbours = np.frombuffer(content, neighbour_type, 2 * links, middle)

    starts = np.append(units["start"].astype(np.int64), 2 * links)
    degrees = starts[1:] - starts[:-1]
    ends = np.ascontiguousarray(neighbours["unit"])
    if (degrees < 0).any() or degrees.sum() != len(ends) or ((ends < 0) | (ends >= size)).any():
        raise source.error("an index is out of range: the file is damaged")
    owners = np.repeat(np.arange(size, dtype=np.uint32), degrees)
    below, above = np.flatnonzero(ends < owners), np.flatnonzero(ends > owners)
    with np.errstate(invalid="ignore"):  # NaN is refused by name later
        values, linear = neighbours["bias"][below].astype(float), units["bias"].astype(float)
    entries = Entries(owners[below], ends[below].astype(np.uint32), values, below)
    mirrored = owners[above].astype(np.int64) << 32 | ends[above].astype(np.int64)
    if len(below) != links or not np.array_equal(np.sort(entries.pairs()), mirrored):
        raise source.error("the two ends of an interaction disagree: the file is damaged")

    listed = header["variables"]
    if version == 2 and listed:
        section, length = struct.unpack_from("<4sI", content, end)
        listed = json.loads(content[end + 8 : end + 8 + length]) if section == b"VARS" else None
    names = range(size) if listed is False else labels(source, "the list of labels", listed)
    if len(names) != size:
        raise source.error(f"there are {len(names):,} labels for {size:,} variables")
    found = "a dimod model in binary"
    return meaning.model(source, found, entries, names, vartype, source.maximize, linear, offset)
