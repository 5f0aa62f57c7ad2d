"""The interpreter's variables. Every subscript is checked, and none counts from the end."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from polyana.errors import Location
from polyana.ir.nodes import Array
from polyana.runtime.errors import RunError, SubscriptError

Cell = tuple[int, ...]


def _check(name: str, cell: Cell, shape: Sequence[int], location: Location) -> None:
    for axis, (position, extent) in enumerate(zip(cell, shape)):
        if not 0 <= operator.index(position) < extent:
            raise SubscriptError(name, axis, int(position), extent, location)


class Passed:
    """A NumPy array. With `plain`, its cells are read as Python's numbers."""

    def __init__(self, name: str, array: np.ndarray[Any, Any], plain: bool) -> None:
        self.name, self.array = name, array
        self.get = array.item if plain else array.__getitem__

    def read(self, cell: Cell, location: Location) -> Any:
        for position in cell:
            if type(position) is not int or position < 0:
                cell = self._checked(cell, location)
        try:
            return self.get(cell)
        except (IndexError, OverflowError):
            return self.get(self._checked(cell, location))

    def write(self, value: Any, cell: Cell, location: Location) -> None:
        self.array[self._checked(cell, location)] = value

    def _checked(self, cell: Cell, location: Location) -> Cell:
        _check(self.name, cell, self.array.shape, location)
        return tuple(map(int, cell))  # a boolean would be a mask


class Scratch:
    """A scalar, or an array that nobody passed. It holds only the cells that were written."""

    def __init__(self, array: Array, extents: Sequence[Callable[[], int] | None]) -> None:
        self.array, self.extents = array, extents
        self.cells: dict[Cell, Any] = {}

    def read(self, cell: Cell, location: Location) -> Any:
        try:
            return self.cells[cell]
        except KeyError:
            self._check(cell, location)
        name = self.array.name
        what = f"{name}[{', '.join(map(str, cell))}]" if cell else name
        hint = "" if self.array.storage == "local" else f"; pass its value as {name}=..."
        raise RunError(f"{what} is read before it is written{hint}", location)

    def write(self, value: Any, cell: Cell, location: Location) -> None:
        if cell and cell not in self.cells:
            self._check(cell, location)
        self.cells[cell] = value

    def _check(self, cell: Cell, location: Location) -> None:
        shape = [extent() if extent else 2**63 for extent in self.extents]
        _check(self.array.name, cell, shape, location)


Memory = Passed | Scratch
