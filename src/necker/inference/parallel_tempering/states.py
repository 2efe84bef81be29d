"""Any number of states, kept as words so that a million units are rearranged in milliseconds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from necker.engine.simd.vectors import LANES
from necker.engine.words import Words, unpack
from necker.model.arrays import Bits, Integers
from necker.model.variables import starts_of
from necker.runtime.jit import lean_inlined, lean_kernel


@dataclass(frozen=True, eq=False)
class States:
    """State k is lane `lanes[k] % 64` of the row `lanes[k] // 64` of `words`."""

    words: Words
    lanes: Integers

    @staticmethod
    def of(words: Words) -> "States":
        """The 64 states in one row of words."""
        return States(words[None], np.arange(LANES))

    @staticmethod
    def join(parts: Sequence["States"]) -> "States":
        """One after another."""
        firsts = LANES * starts_of(np.array([len(part.words) for part in parts]))
        lanes = [part.lanes + first for part, first in zip(parts, firsts, strict=False)]
        return States(np.concatenate([part.words for part in parts]), np.concatenate(lanes))

    def __len__(self) -> int:
        return len(self.lanes)

    def __getitem__(self, picks: Any) -> "States":
        return States(self.words, self.lanes[picks])

    def packed(self) -> Words:
        """The states in order, 64 to a row."""
        packed = np.zeros((-(-len(self) // LANES), self.words.shape[1]), np.uint64)
        _pack(self.words, np.ascontiguousarray(self.lanes), packed)
        return packed

    def bits(self) -> Bits:
        """One state to a row."""
        return np.concatenate([unpack(words) for words in self.packed()])[: len(self)]


@lean_inlined
def add_state(words: Words, lane: int, packed: Words, place: int) -> None:
    """Copy one state into a place that is still all off."""
    source, target = words[lane // LANES], packed[place // LANES]
    down, up = np.uint64(lane % LANES), np.uint64(place % LANES)
    for i in range(np.uint64(len(target))):
        target[i] |= ((source[i] >> down) & np.uint64(1)) << up


@lean_kernel
def _pack(words: Words, lanes: Integers, packed: Words) -> None:
    for place in range(len(lanes)):
        add_state(words, lanes[place], packed, place)
