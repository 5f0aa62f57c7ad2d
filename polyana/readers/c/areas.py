"""C's memory as a tree of areas that do not overlap. Each area in use is one array of the IR.

A variable is a root. The members of a struct are its children, and so is what a pointer points
at when the kernel starts. A child has its parent's subscripts and then its own: `b[i].pos` is
the cell `i` of the area `b.pos`, and `rows[i][j]` a cell of the child of the child of `rows`.

Some facts, such as that a pointer is stored later on, are needed before the translation meets
them. Areas therefore outlive a translation, which is repeated until it learns nothing new.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal as OneOf
from typing import NamedTuple

from polyana.ir.expressions import Expr
from polyana.readers.c.syntax.tree import CType, PointerTo, Scalar, Symbol, Syntax

Frame = tuple[Syntax, ...]
"""The inlined calls that lead to a place."""
POINTEE, BEYOND = "*", ">"
"""Steps to a child. `BEYOND` stands for all that lies behind the parent's pointers."""
Origin = OneOf["global", "argument", "function", "static", "kernel", "heap", "helper"]
Mark = OneOf[
    "stored",  # the kernel assigns its pointers
    "null",  # it is a pointer that the kernel sets to null
    "vague",  # something that is not followed reads it as a whole
    "walks",  # it is a pointer that is compared with one into another row
    "exposed",  # its address is taken
    "escaped",  # code out of sight may keep its address
    "reused",  # two allocations by the same call may be in use at once
    "overlaid",  # it is a union, and members of several types are in use
]


@dataclass(eq=False)
class Area:
    """`ctype` is the type of one cell, and `sizes` are those of the area's own dimensions."""

    symbol: Symbol
    frame: Frame
    origin: Origin
    ctype: CType
    sizes: list[Syntax | None] = field(default_factory=list)
    parent: Area | None = None
    step: str = ""
    is_single: bool = False
    """It is behind a pointer that is never subscripted, so it lacks its first dimension."""
    is_retyped: bool = False
    children: dict[str, Area] = field(default_factory=dict)
    marks: set[Mark] = field(default_factory=set)
    aimed: set[Area] = field(default_factory=set)
    """Where its pointers come to point by assignments that the translation follows."""
    held: set[Area] = field(default_factory=set)
    """Where they may point by any other means."""
    partners: set[Area] = field(default_factory=set)
    """The areas that the code compares it with, and so may overlap."""

    @property
    def rank(self) -> int:
        return self.outer_rank + len(self.sizes) - self.is_single

    @property
    def outer_rank(self) -> int:
        return self.parent.rank if self.parent and self.origin != "helper" else 0

    @property
    def lineage(self) -> list[Area]:
        """Itself and its ancestors, nearest first."""
        return [self, *self.parent.lineage] if self.parent else [self]

    @property
    def root(self) -> Area:
        return self.parent.root if self.parent else self

    @property
    def whole_object(self) -> Area:
        """The struct that it is a member of, at the outermost."""
        return self.parent.whole_object if self.parent and self.step != POINTEE else self

    @property
    def is_behind_pointer(self) -> bool:
        return self.whole_object.parent is not None

    @property
    def is_exposed(self) -> bool:
        """Whether a pointer of which nothing is known may point into it."""
        lasting = self.root.origin in ("global", "static", "heap")
        taken = any("exposed" in area.marks for area in self.lineage)
        return self.origin != "helper" and (lasting or taken or self.is_behind_pointer)

    @property
    def is_const(self) -> bool:
        return self.symbol.is_const and self.parent is None and isinstance(self.ctype, Scalar)

    def family(self) -> Iterator[Area]:
        """Itself and its descendants."""
        yield self
        for child in self.children.values():
            yield from child.family()

    @property
    def title(self) -> str:
        """What users call it."""
        if self.parent is None:
            return self.symbol.name
        if self.step in (POINTEE, BEYOND) or self.step.isdigit():
            return self.parent.title
        joint = "_" if self.origin == "helper" else "->" if self.parent.is_single else "."
        return self.parent.title + joint + self.step


class Pointer(NamedTuple):
    """A place for a value of the type `target`: both a pointer and the lvalue that it gives.

    An exact one has a single area and its subscripts, `at`. If `is_flat`, the last of them
    counts cells through all the area's own dimensions. A vague one has no `at`, may be anywhere
    in its areas or behind their pointers, and was found by evaluating `evidence`. A null pointer
    has no area.
    """

    target: CType
    areas: frozenset[Area] = frozenset()
    at: tuple[Expr, ...] | None = None
    is_flat: bool = False
    evidence: tuple[Expr, ...] = ()
    is_sure: bool = False
    """It is not null."""
    variable: Area | None = None
    """The pointer variable that it was read from."""

    @property
    def area(self) -> Area:
        (area,) = self.areas
        return area

    @property
    def operands(self) -> tuple[Expr, ...]:
        return (*(self.at or ()), *self.evidence)


def outermost(areas: Iterable[Area]) -> frozenset[Area]:
    """Without those that another covers. This keeps a walk along a linked list finite."""
    every = set(areas)
    return frozenset(area for area in every if every.isdisjoint(area.lineage[1:]))


def is_covered(area: Area, reached: Collection[Area]) -> bool:
    if area.origin == "helper":
        return False
    behind = False
    for ancestor in area.lineage:
        if ancestor in reached or (behind and ancestor.children.get(BEYOND) in reached):
            return True
        behind |= ancestor.step == POINTEE
    return False


def closure(areas: Iterable[Area]) -> set[Area]:
    """The areas, with all that their pointers may lead to."""
    found: set[Area] = set()
    pending = list(areas)
    while pending:
        if (area := pending.pop()) not in found:
            found.add(area)
            holder = area.parent if area.parent and area.step == BEYOND else area
            for part in holder.family():
                pending += [*part.aimed, *part.held]
                pending += part.partners if holder is area or part.is_behind_pointer else ()
            may_point = not isinstance(holder.ctype, Scalar)
            for ancestor in holder.lineage[1:]:
                pending += [*ancestor.partners, *(ancestor.held if may_point else ())]
    return found


def is_pointer_variable(area: Area) -> bool:
    """Whether it is one pointer, whose value the translation can follow."""
    return isinstance(area.ctype, PointerTo) and not area.rank
