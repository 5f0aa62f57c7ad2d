"""`ScheduleSpace`: every affine row that a legal schedule can start with."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

from polyana.affine.linear import Linear, linearize
from polyana.api.accesses import Dependence
from polyana.api.base import KernelBase
from polyana.api.tables import TupleTable
from polyana.arguments import integer
from polyana.constraints.flat import FlatAffineConstraints
from polyana.constraints.rows import unit
from polyana.constraints.text import read_expr
from polyana.errors import InvalidArgumentError
from polyana.isl.storage import least_values
from polyana.transform.search.space import Coefficients, Point

Row = dict[str, dict[str, int]]
GivenRow = Mapping[Any, Mapping[Any, int]]


_coefficients = lru_cache(maxsize=8)(Coefficients)


def times_of_rows(kernel: KernelBase, given: object) -> dict[int, list[Linear]] | None:
    """Each statement's time, if what is given is a row or a list of rows."""
    if isinstance(given, Mapping) and any(isinstance(x, Mapping) for x in given.values()):
        given = [given]
    if not isinstance(given, list | tuple):
        return None
    unknowns = _coefficients(kernel._graph)
    return unknowns.completed([unknowns.point(row) for row in given])


@dataclass(frozen=True, repr=False)
class ScheduleSpace:
    """The affine rows that put no dependence backwards. Get one from `Kernel.schedule_space`.

    A row gives each statement a time: `{"S0": {"i": 1, "j": 2, "const": 1}}` stands for
    `i + 2 * j + 1`. Parameters have coefficients too, and one that is left out is 0. A row in the
    space is never illegal. The space is computed over the rationals, so it can miss a row that is
    legal only because indices are integers.

    >>> import polyana as pa
    >>> k = pa.loads('''def sweep(N, A):
    ...     for i in range(1, N):
    ...         for j in range(N - 1):
    ...             A[i, j] = A[i - 1, j + 1]''', format="python")
    >>> space = k.schedule_space()
    >>> space.contains({"S0": {"j": 1}}), space.contains({"S0": {"i": 1, "j": 1}})
    (False, True)
    >>> row = space.within(0, 2).where("S0_j >= 1").lexmin()
    >>> row
    {'S0': {'i': 1, 'j': 1}}
    >>> k.schedule().reschedule(row).check()
    legal
    """

    _kernel: KernelBase
    _outer: tuple[Point, ...] = ()
    _added: tuple[FlatAffineConstraints, ...] = ()

    @property
    def _unknowns(self) -> Coefficients:
        return _coefficients(self._kernel._graph)

    def _system(self, inequalities: Iterable[Point]) -> FlatAffineConstraints:
        names = self._unknowns.names
        return FlatAffineConstraints(len(names), 0, 0, (), dict.fromkeys(inequalities), names)

    def _with(self, constraints: FlatAffineConstraints) -> ScheduleSpace:
        return replace(self, _added=(*self._added, constraints))

    def _bounding(self, dependences: Iterable[Dependence], *bound: int) -> FlatAffineConstraints:
        rows = (self._unknowns.bounding(d._model, self._outer, *bound) for d in dependences)
        return self._system(row for found in rows for row in found).tighten()

    @cached_property
    def dependences(self) -> TupleTable[Dependence]:
        """The dependences that constrain the rows: all, or those that `after` has left."""
        generators, kernel = self._unknowns.generators, self._kernel
        return TupleTable(
            Dependence(kernel, d) for d in kernel._dependences if generators(d, self._outer)
        )

    @cached_property
    def constraints(self) -> FlatAffineConstraints:
        """The space as a system, with dims such as `S0_i`, `S0_N` and `S0_const`."""
        system = self._bounding(self.dependences, 0)
        for added in self._added:
            system = system.intersect(added)
        return system

    def contains(self, row: GivenRow) -> bool:
        """Whether the row is in the space. A name that is not known is an `UnknownNameError`."""
        return self.constraints.contains(self._unknowns.point(row))

    __contains__ = contains

    def is_empty(self) -> bool:
        """Whether the constraints that were added leave no row."""
        return self.constraints.is_empty()

    def where(self, constraints: str | FlatAffineConstraints) -> ScheduleSpace:
        """The rows that also meet these constraints on the coefficients, such as `"S0_i >= 1"`.

        A system is matched by the names of its dims.
        """
        names = self._unknowns.names
        if not isinstance(constraints, FlatAffineConstraints):
            constraints = FlatAffineConstraints.parse(constraints, names)
        return self._with(constraints.align(names, ()))

    def within(self, least: int, greatest: int) -> ScheduleSpace:
        """The rows whose coefficients are all in this range, ends included."""
        least, greatest = integer(least, "least"), integer(greatest, "greatest")
        size = len(self._unknowns.names)
        sides = (1, -least), (-1, greatest)
        return self._with(self._system(unit(size, i, *side) for i in range(size) for side in sides))

    def carrying(self, *dependences: Dependence) -> ScheduleSpace:
        """The rows that give the sink of every pair of these dependences a later time."""
        for d in dependences:
            if not isinstance(d, Dependence) or d._kernel != self._kernel:
                raise InvalidArgumentError(f"expected one of the kernel's dependences, not {d!r}")
        return self._with(self._bounding(dependences, 1))

    def distance_at_most(self, distance: int) -> ScheduleSpace:
        """The rows that keep the ends of every dependence this close. With 0 they are parallel."""
        return self._with(self._bounding(self.dependences, integer(distance, "a distance"), -1))

    def after(self, *rows: GivenRow) -> ScheduleSpace:
        """The space for the next row inside these, which need not order the pairs that they carry.

        Constraints that were added are dropped. It is an error if a row is not legal in its place.
        """
        space = ScheduleSpace(self._kernel, self._outer)
        for row in rows:
            if not space.contains(row):
                raise InvalidArgumentError(f"the row {row} is not in the space of legal rows")
            space = ScheduleSpace(self._kernel, (*space._outer, self._unknowns.point(row)))
        return space

    def lexmin(self, *objectives: str) -> Row | None:
        """The least row, or None if there is none.

        Each objective, such as `"S0_i + S0_j"`, is minimised in turn, and then each coefficient.
        It is an error if one has no least value; bound the space with `within` first.
        """
        names = self.constraints.dim_names
        texts = *objectives, *names
        least = least_values(self.constraints, [linearize(read_expr(x, names, ())) for x in texts])
        if least is not None and len(least) < len(texts):
            raise InvalidArgumentError(
                f"{texts[len(least)]} has no least value; bound the space first, with within()"
            )
        return None if least is None else self._unknowns.row(least[len(objectives) :])

    def points(self) -> Iterator[Row]:
        """Every row, in lexicographic order. Bound the space with `within` first."""
        return map(self._unknowns.row, self.constraints.points())

    def __repr__(self) -> str:
        return f"schedule space of {self._kernel._program.name}:\n{self.constraints!r}"

    def __reduce__(self) -> tuple[Any, ...]:
        return ScheduleSpace, (self._kernel, self._outer, self._added)
