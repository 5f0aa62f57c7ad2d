"""Walking down an input's levels: addresses in dense ones, ranges and searches in sparse ones."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

from polyana.ir.expressions import Expr, Index, Literal, Ref, op
from polyana.ir.nodes import Body, If, While
from polyana.ir.traversal import rewrite_values
from polyana.sparse.formats import DENSE, SINGLETON, repeats
from polyana.sparse.notation import indices_in
from polyana.sparse.operands import Operand
from polyana.sparse.variables import Variables, add_to, assign, following, under


class Cursor(NamedTuple):
    """`level` levels are behind us. The last gave `position`, or the run from there to `end`."""

    level: int = 0
    position: Expr = Literal(0)
    end: Expr | None = None


@dataclass(frozen=True)
class Place:
    """What the loops around a piece of code have fixed."""

    coordinates: Mapping[str, Expr]
    cursors: Mapping[Ref, Cursor]

    def at(self, index: str, coordinate: Expr) -> Place:
        return replace(self, coordinates={**self.coordinates, index: coordinate})

    def moved(self, cursors: Mapping[Ref, Cursor]) -> Place:
        return replace(self, cursors={**self.cursors, **cursors})

    def knows(self, subscript: Expr) -> bool:
        return all(index in self.coordinates for index in indices_in(subscript))

    def value_of(self, subscript: Expr) -> Expr:
        return rewrite_values(
            subscript, lambda x: self.coordinates[x.name] if isinstance(x, Index) else x
        )


def through_dense(variables: Variables, operand: Operand, place: Place) -> Cursor:
    """The operand's cursor, past the dense levels whose subscripts are known."""
    cursor = place.cursors[operand.access]
    for kind, subscript in list(zip(operand.layout.levels, operand.subscripts))[cursor.level :]:
        if kind != DENSE or not place.knows(subscript):
            break
        position = place.value_of(subscript)
        if cursor.level:
            size = variables.size(operand.access, cursor.level)
            position = under(cursor.position, size, position)
        cursor = Cursor(cursor.level + 1, position)
    return cursor


class Walk:
    """The entries of one sparse level under a cursor, from `first` up to `last`."""

    def __init__(self, variables: Variables, operand: Operand, parent: Cursor) -> None:
        self.variables, self.access, self.level = variables, operand.access, parent.level
        self.repeats = repeats(operand.layout, self.level)
        self.first: Expr
        self.last: Expr
        if operand.layout.levels[self.level] == SINGLETON:
            assert parent.end is not None
            self.first, self.last = parent.position, parent.end
        else:
            self.first = self._array("pos", parent.position)
            self.last = self._array("pos", following(parent.position))

    def _array(self, role: str, position: Expr) -> Ref:
        return self.variables.index_array(self.access, role, self.level, position)

    def local(self, role: str) -> Ref:
        return self.variables.local(f"{role}{self.level}", self.access)

    def coordinate_at(self, position: Expr) -> Ref:
        return self._array("crd", position)

    def start(self) -> Body:
        return assign(self.local("p"), self.first), assign(self.local("end"), self.last)

    def has_more(self) -> Expr:
        return op("<", self.local("p"), self.local("end"))

    def is_at(self, coordinate: Expr, role: str = "p") -> Expr:
        position = self.local(role)
        inside = op("<", position, self.local("end"))
        return op("and", inside, op("==", self.coordinate_at(position), coordinate))

    def find_run(self, coordinate: Expr) -> Body:
        """Where coordinates repeat, `next` becomes the end of the run of this one."""
        if not self.repeats:
            return ()
        end = self.local("next")
        return assign(end, self.local("p")), While(self.is_at(coordinate, "next"), (add_to(end),))

    def advance(self, was_there: Expr | None = None) -> Body:
        if self.repeats:
            return (assign(self.local("p"), self.local("next")),)
        return (add_to(self.local("p"), 1 if was_there is None else was_there),)

    def cursor(self) -> Cursor:
        return Cursor(self.level + 1, self.local("p"), self.local("next") if self.repeats else None)

    def filter(self, coordinate: Expr) -> Body:
        """The filter loop. It halves the entries until `p` is the first that is not too small."""
        low, high, middle = self.local("p"), self.local("high"), self.variables.local("middle")
        too_small = op("<", self.coordinate_at(middle), coordinate)
        halve = (
            assign(middle, op(">>", op("+", low, high), 1)),
            If(too_small, (assign(low, following(middle)),), (assign(high, middle),)),
        )
        search = assign(high, self.local("end")), While(op("<", low, high), halve)
        return *self.start(), *search, *self.find_run(coordinate)
