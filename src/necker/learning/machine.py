"""A learned machine as a value: variables, their codes, and the weights that join them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csr_array

from necker.engine.coded import PANEL, Layout, Singles, lay_out
from necker.model.arrays import Floats, Integers
from necker.model.variables import ranks, starts_of

# A row of values, one for each variable. A blank is negative: -1 - v is a blank guessed to be v.
Values = NDArray[np.int16]
BLANK = -1
MAX_WEIGHTS = 100_000_000
_MOST_UNITS_DENSE = 2048


@dataclass(frozen=True, eq=False)
class Anatomy:
    """Variables and links, in the terms of engine/coded.py. The first `visible` meet the data.

    `codes` has a (value, unit) matrix for each variable, centred under the probabilities
    exp(`base`). Link k joins unit `first[k]` to the lower unit `second[k]`.
    """

    codes: Sequence[Floats]
    base: Floats
    first: NDArray[np.int32]
    second: NDArray[np.int32]
    visible: int
    rivals: Sequence[Sequence[int]] = ()

    @cached_property
    def layout(self) -> Layout:
        """The engine's arrays."""
        layout = lay_out(self.codes, self.base, self.first, self.second, self.rivals)
        if layout.panel_places[-1] > MAX_WEIGHTS:
            raise ValueError(
                f"these links span {layout.panel_places[-1]:,} weights, more than the limit of "
                f"{MAX_WEIGHTS:,}; use fewer links, or number linked units close together"
            )
        return layout

    @cached_property
    def sizes(self) -> Integers:
        """The number of values of each variable."""
        return np.diff(self.layout.value_starts)

    @cached_property
    def owners(self) -> Integers:
        """The variable of each unit."""
        return np.repeat(np.arange(len(self.codes)), np.diff(self.layout.unit_starts))

    @cached_property
    def code_matrix(self) -> csr_array:
        """Every variable's code in one (value, unit) matrix."""
        starts = self.layout.unit_starts
        widths = np.repeat(np.diff(starts), self.sizes)
        columns = np.repeat(np.repeat(starts[:-1], self.sizes), widths) + ranks(widths)
        entries = np.concatenate([code.ravel() for code in self.codes])
        return csr_array((entries, columns, starts_of(widths)), (len(self.base), starts[-1]))

    @cached_property
    def spreads(self) -> Floats:
        """The standard deviation of each unit under the base probabilities."""
        return np.sqrt(np.exp(self.base) @ self.code_matrix.power(2))

    @cached_property
    def unlinked_from(self) -> int:
        """The hidden variables from this one on share no link, so their means are exact."""
        linked = int(self.owners[self.second].max(initial=-1))
        return max(self.visible, linked + 1)

    @cached_property
    def summable(self) -> NDArray[np.bool_]:
        """Hidden variables that share no link, and so can be summed out in closed form."""
        chosen = np.arange(len(self.codes)) >= self.visible
        upper, lower = self.owners[self.first], self.owners[self.second]
        upper, lower = upper[lower >= self.visible], lower[lower >= self.visible]
        for j in np.unique(upper)[::-1]:
            if chosen[j]:
                chosen[lower[upper == j]] = False
        return chosen

    @property
    def work(self) -> int:
        """About the number of vector operations in a sweep."""
        layout = self.layout
        return int(layout.panel_places[-1] + len(layout.codes) + 16 * len(self.base))

    @cached_property
    def places(self) -> tuple[NDArray[np.int32], ...]:
        """Where the engine keeps each link's weight: as seen from one end, and from the other."""
        ways = (self.first, self.second), (self.second, self.first)
        panels = self.layout.panel_places.astype(np.int32)
        return tuple(panels[near // PANEL] + PANEL * far + near % PANEL for near, far in ways)

    def padded(self, rows: Values) -> Values:
        """Rows of visible values, with blanks for the hidden variables."""
        whole = np.full((len(rows), len(self.codes)), BLANK, np.int16)
        whole[:, : self.visible] = rows
        return whole


@dataclass(frozen=True, eq=False)
class Machine:
    """An anatomy with a weight for each link and a bias for each value."""

    anatomy: Anatomy
    links: Floats
    biases: Floats

    @cached_property
    def wired(self) -> tuple[Layout, Singles, Singles]:
        """The first three arguments of a sweep."""
        anatomy = self.anatomy
        weights = np.zeros(anatomy.layout.panel_places[-1], np.float32)
        for places in anatomy.places:
            weights[places] = self.links
        return anatomy.layout, weights, self.biases.astype(np.float32)

    @cached_property
    def matrix(self) -> Any:
        """The symmetric W between units: an array, or a sparse one for many units."""
        anatomy, size = self.anatomy, len(self.anatomy.owners)
        if size > _MOST_UNITS_DENSE:
            half = csr_array((self.links, (anatomy.first, anatomy.second)), (size, size))
        else:
            flat = np.bincount(anatomy.first * size + anatomy.second, self.links, size * size)
            half = flat.astype(float, copy=False).reshape(size, size)
        return half + half.T

    @cached_property
    def uses_hidden(self) -> bool:
        """Whether any link to a hidden variable has a weight."""
        anatomy = self.anatomy
        return bool(self.links[anatomy.first >= anatomy.layout.unit_starts[anatomy.visible]].any())

    def harmonies(self, values: NDArray) -> Floats:
        """The harmony of rows that give every variable a value."""
        places = values + self.anatomy.layout.value_starts[:-1]
        starts = np.arange(len(values) + 1) * values.shape[1]
        shape = len(values), len(self.biases)
        chosen = csr_array((np.ones(places.size), places.ravel(), starts), shape)
        units = (chosen @ self.anatomy.code_matrix).toarray()
        return self.biases[places].sum(axis=1) + ((units @ self.matrix) * units).sum(axis=1) / 2

    def __getstate__(self) -> dict[str, Any]:
        return {"anatomy": replace(self.anatomy), "links": self.links, "biases": self.biases}


def in_tiles(first: NDArray, second: NDArray) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Links, listed by `first` and then `second`, in an order that keeps 32 lower ends in cache."""
    order = np.argsort((second // 32).astype(np.uint16), kind="stable")
    return first[order].astype(np.int32), second[order].astype(np.int32)


def to_arrays(machines: Sequence[Machine]) -> dict[str, NDArray]:
    """What a model file keeps of machines that share one anatomy."""
    anatomy = machines[0].anatomy
    return {
        "shapes": np.array([code.shape for code in anatomy.codes], np.int64),
        "codes": np.concatenate([code.ravel() for code in anatomy.codes]),
        "base": anatomy.base,
        "ends": np.stack([anatomy.first, anatomy.second]),
        "visible": np.array(anatomy.visible),
        "rival_starts": anatomy.layout.rival_starts,
        "rivals": anatomy.layout.rivals,
        "links": np.stack([machine.links for machine in machines]),
        "biases": np.stack([machine.biases for machine in machines]),
    }


def from_arrays(arrays: Mapping[str, NDArray]) -> list[Machine]:
    """Undo `to_arrays`. Kernels check no bounds, so every index is checked here."""
    shapes, ends = arrays["shapes"].astype(np.int64), arrays["ends"].astype(np.int32)
    base, links, biases, flat = (
        arrays[name].astype(float) for name in ("base", "links", "biases", "codes")
    )
    (sizes, widths), visible = shapes.T, int(arrays["visible"])
    members = arrays["rivals"].astype(np.int64)
    fits = (
        0 < visible <= len(shapes)
        and ((sizes >= 1) & (widths >= 1) & ((sizes != 2) | (widths == 1))).all()
        and shapes.max() <= len(flat) == (sizes * widths).sum()
        and ((ends[1] >= 0) & (ends[1] < ends[0]) & (ends[0] < widths.sum())).all()
        and ((members >= 0) & (members < visible)).all()
        and (sizes[members] == 2).all()
        and base.shape == (sizes.sum(),)
        and links.shape == (len(biases), ends.shape[1])
        and biases.shape == (len(links), len(base))
        and all(np.isfinite(part).all() for part in (flat, base, links, biases))
    )
    if not fits or not len(links):
        raise ValueError("its arrays do not fit together")
    places = zip(starts_of(sizes * widths).tolist(), shapes.tolist(), strict=False)
    codes = [flat[at : at + size * width].reshape(size, width) for at, (size, width) in places]
    rivals = np.split(members, arrays["rival_starts"][1:-1]) if len(members) else []
    anatomy = Anatomy(codes, base, ends[0], ends[1], visible, [part.tolist() for part in rivals])
    return [Machine(anatomy, *numbers) for numbers in zip(links, biases, strict=True)]
