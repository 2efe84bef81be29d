"""The kernel that finds the cells, formulas and merged ranges in a worksheet's XML."""

import numpy as np
from numpy.typing import NDArray

from necker.runtime.jit import lean_kernel

_OPEN, _CLOSE, _SLASH, _COLON, _EQUALS, _SPACE, _DOUBLE, _SINGLE = b"<>/:= \"'"
_BANG, _QUERY, _DASH, _BRACKET, _ZERO, _NINE, _A, _Z, _LETTER_N = b"!?-]09AZn"
# A name is kept as a number: the bytes of its last seven letters.
_ROW, _C, _V, _IS, _F, _MERGE, _R, _S, _T = (
    int.from_bytes(name[-7:]) for name in b"row c v is f mergeCell r s t".split()
)
_LETTERS, _HUGE, _CELL_DEPTH = (1 << 48) - 1, 1 << 24, 3
FACTS = 10


@lean_kernel
def locate(xml: NDArray, cells: NDArray, others: NDArray) -> tuple[int, int, bool]:
    """How many `cells` and `others` were found or had room, and whether all elements closed.

    A cell's `FACTS` are its row, column, style and type, and then the bounds of the cell, of its
    value's element and of that element's content. Another element has its cell, if it is a
    formula, or else -1, and its bounds.
    """
    at = depth = count = extra = begun = inner = 0
    row, column, size, inside = -1, -1, len(xml), False
    while count < len(cells) and extra < len(others):
        while at < size and xml[np.uint64(at)] != _OPEN:
            at += 1
        if at + 2 >= size:
            break
        start, lead = at, xml[np.uint64(at + 1)]
        if (lead == _BANG) | (lead == _QUERY):  # a comment, CDATA or an instruction
            mark = _QUERY if lead == _QUERY else _DASH if xml[at + 2] == _DASH else _BRACKET
            at += 2
            while at < size and not (
                xml[at] == _CLOSE and xml[at - 1] == mark and (mark == lead or xml[at - 2] == mark)
            ):
                at += 1
            continue
        at, name = at + 1 + (lead == _SLASH), 0
        while at < size:
            byte = xml[np.uint64(at)]
            if (byte <= _SPACE) | (byte == _SLASH) | (byte == _CLOSE):
                break
            name, at = 0 if byte == _COLON else (name & _LETTERS) << 8 | byte, at + 1
        key, across, down, style, kind = 0, -1, -1, 0, _LETTER_N
        while at < size and xml[np.uint64(at)] != _CLOSE:
            byte, at = xml[np.uint64(at)], at + 1
            if (byte == _DOUBLE) | (byte == _SINGLE):
                first, letters, number = at, 0, 0
                while at < size and xml[np.uint64(at)] != byte:
                    sign, at = int(xml[np.uint64(at)]), at + 1
                    if _ZERO <= sign <= _NINE:
                        number = min(10 * number + sign - _ZERO, _HUGE)
                    elif _A <= sign <= _Z:
                        letters = min(26 * letters + sign - _A + 1, _HUGE)
                if key == _R:
                    across, down = letters, number
                elif key == _S:
                    style = number
                elif key == _T:
                    kind = int(xml[first]) if at == first + 1 else 0
                key, at = 0, at + 1
            elif (byte > _SPACE) & (byte != _EQUALS):
                key = (key & _LETTERS) << 8 | byte
        if at >= size:
            break
        empty, at = xml[np.uint64(at - 1)] == _SLASH, at + 1

        cell = cells[np.uint64(count)]
        if lead != _SLASH:
            if depth == _CELL_DEPTH and name == _C:
                column, inside = across - 1 if across >= 0 else column + 1, True
                cell[0], cell[1], cell[2], cell[3], cell[4] = row, column, style, kind, start
                cell[6] = cell[7] = cell[8] = cell[9] = 0
            elif depth == _CELL_DEPTH - 1 and name == _ROW:
                row, column = down - 1 if down >= 0 else row + 1, -1
            elif depth <= _CELL_DEPTH + 1:
                begun, inner = start, at
            depth += 1
        if (lead == _SLASH) | empty:
            depth -= 1
            part = inside and depth == _CELL_DEPTH + 1
            if inside and depth == _CELL_DEPTH:
                cell[5], count, inside = at, count + 1, False
            elif part and ((name == _V) | (name == _IS)) and start > inner:
                cell[6], cell[7], cell[8], cell[9] = begun, at, inner, start
            elif (part and name == _F) or (depth == _CELL_DEPTH - 1 and name == _MERGE):
                others[extra, 0], others[extra, 1] = count if part else -1, begun
                others[extra, 2], extra = at, extra + 1
    return count, extra, depth == 0
