"""What a Python expression stands for while its function is being read.

A number is an expression of the IR. `None`, strings and tuples are themselves, and so is a
slice, with values for its parts. The rest is defined here.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from polyana.ir.expressions import Cast, Expr, Index, Op, Ref, Span, op

Value = Any
Cell = tuple[Expr, ...]
Shape = tuple[Expr, ...]
"""An extent that is negative means zero, which keeps `n - 2` free of cases."""


@dataclass(frozen=True, eq=False)
class Tensor:
    """An array, as the expression of each of its elements. Nothing is computed until it is stored.

    The elements of a `view` are cells of variables, which may be assigned. Those of a `costly`
    tensor hold reductions, so it is stored rather than computed more than once. One that
    `scatters` is `A[indices]`, which can be assigned but is no view. One that `may_share` the
    memory of some variables is a reshape, of which only the strides decide whether NumPy copies.
    """

    shape: Shape
    at: Callable[[Cell], Expr]
    view: bool = False
    costly: bool = False
    scatters: bool = False
    may_share: frozenset[str] = frozenset()

    @property
    def rank(self) -> int:
        return len(self.shape)

    @property
    def element(self) -> Expr:
        """Any one element, at the cell `any_cell(rank)`."""
        return self.at(any_cell(self.rank))

    def mapped(self, shape: Shape, cell: Callable[[Cell], Cell]) -> Tensor:
        """The tensor whose element at `x` is the element of this one at `cell(x)`."""
        view, costly = self.view, self.costly
        return Tensor(shape, lambda x: self.at(cell(x)), view, costly, may_share=self.may_share)

    def computed(self, change: Callable[[Expr], Expr] = lambda x: x) -> Tensor:
        """A new array, with `change` of each element."""
        return Tensor(self.shape, lambda x: change(self.at(x)), False, self.costly)


@dataclass(frozen=True, eq=False)
class Masked:
    """`tensor[mask]`. Its length depends on data, so its elements keep their places.

    It is `flat` if the mask has all of the tensor's axes. A mask with one axis lies along `axis`.
    """

    tensor: Tensor
    mask: Tensor
    flat: bool = True
    axis: int | None = None


class List(tuple[Value, ...]):
    """A list, which is never modified. It differs from a tuple only as a subscript."""


@dataclass(frozen=True)
class DataType:
    """`A.dtype`, as a formula of `polyana.passes.array_types`."""

    formula: Expr


@dataclass(frozen=True)
class Library:
    """Something imported, by its dotted name; a method also has the `receiver` that it acts on."""

    name: str
    receiver: Value = None


@dataclass(frozen=True, slots=True)
class Range:
    start: Expr
    stop: Expr
    step: Expr


@dataclass(frozen=True)
class Zip:
    """`zip` of its parts. `enumerate` zips with a range that has no stop."""

    parts: tuple[Value, ...]
    count_from: Expr | None = None


@cache
def any_cell(rank: int) -> Cell:
    return tuple(Index(f"<axis {axis}>") for axis in range(rank))


def variable(name: str, shape: Shape) -> Tensor:
    """The whole of an array."""
    return Tensor(shape, lambda cell: Ref(name, cell), view=True)


def constant_tensor(value: Expr, shape: Shape = ()) -> Tensor:
    return Tensor(shape, lambda _: value)


def either(test: Expr, first: Tensor, second: Tensor) -> Tensor:
    """One of two arrays of one rank, as a test decides that does not change afterwards."""
    if first.shape == second.shape and first.element == second.element:
        return first
    shape = tuple(
        a if a == b else op("select", test, a, b) for a, b in zip(first.shape, second.shape)
    )
    views = first.view and second.view
    return Tensor(shape, lambda x: op("select", test, first.at(x), second.at(x)), views)


def cells_of(view: Tensor) -> list[Ref]:
    """A cell of each variable that the view may be part of."""

    def choices(expr: Expr) -> Iterator[Ref]:
        if isinstance(expr, Op):
            yield from (ref for x in expr.operands[1:] for ref in choices(x))
        elif isinstance(expr, Ref):
            yield expr

    return list(choices(view.element))


def possible_view(own: Tensor, given: Sequence[Ref], choice: Ref) -> Tensor:
    """The result of an unknown call: an array of its own, or a view of cells that it was given.

    The call sets `choice`. Nothing is known of the values in `own`, so they serve as subscripts.
    """

    def element(at: Cell) -> Expr:
        found = own.at(at)
        place = Cast("int64", found)
        for number, ref in enumerate(given):
            cell = Ref(ref.array, tuple(place if x == Span() else x for x in ref.subscripts))
            found = op("select", op("!=", choice, number), found, cell)
        return found

    return Tensor(own.shape, element, view=True)


def bases_of(value: Value) -> set[str]:
    """The arrays that a value is a view of, or holds views of."""
    if isinstance(value, tuple):
        return {name for part in value for name in bases_of(part)}
    if isinstance(value, Masked):
        return bases_of((value.tensor, value.mask))
    return {x.array for x in cells_of(value)} if isinstance(value, Tensor) and value.view else set()
