"""`FlatAffineConstraints`: a conjunction of integer constraints as two matrices."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from operator import index
from typing import Any, NamedTuple, overload

from polyana.affine.expr import AffineExpr
from polyana.affine.integer_set import IntegerSet
from polyana.affine.interval import Bounds
from polyana.affine.linear import Linear
from polyana.affine.map import AffineMap
from polyana.affine.values import AffineValueMap, IntegerValueSet
from polyana.arguments import integer, listed
from polyana.constraints import algebra, columns, elimination, names
from polyana.constraints.bounds import column_bounds, tightest
from polyana.constraints.columns import Labelled
from polyana.constraints.forms import Forms, form_of, meanings_of, to_forms
from polyana.constraints.names import Names, column_count
from polyana.constraints.optimum import value_range
from polyana.constraints.points import EmptySetError, Points, nonempty
from polyana.constraints.rows import Row as Row
from polyana.constraints.rows import System, fails_gcd_test, unit
from polyana.constraints.shape import is_box
from polyana.constraints.solver import find_point
from polyana.constraints.steps import Steps
from polyana.constraints.text import labelled_matrix, read_constraints
from polyana.errors import InvalidArgumentError
from polyana.viewable import Viewable


class Elimination(NamedTuple):
    """What is left without a column. Unless `exact`, it has points that the original lacks."""

    constraints: FlatAffineConstraints
    exact: bool


class SymbolicBounds(NamedTuple):
    """`max(lower) <= dim <= min(upper)`. If `exact`, the dim takes every value between them."""

    lower: tuple[AffineExpr, ...]
    upper: tuple[AffineExpr, ...]
    exact: bool


@dataclass(frozen=True, init=False, repr=False)
class FlatAffineConstraints(Points, Viewable):
    """Rows of `[dims..., symbols..., locals..., constant]`, each `== 0` or `>= 0`.

    Locals are existential. Names are optional labels and play no part in equality. A `position`
    counts dims, symbols and locals together, and a name may stand for it.

    >>> FlatAffineConstraints.parse("(i)[N] : (0 <= i < N, i mod 2 == 0)")
     i | N | q0 | const
     1 | 0 | -2 |     0  == 0
     1 | 0 |  0 |     0  >= 0
    -1 | 1 |  0 |    -1  >= 0
     1 | 0 | -2 |     0  >= 0
    -1 | 0 |  2 |     1  >= 0
    """

    num_dims: int
    num_symbols: int
    num_locals: int
    equalities: tuple[Row, ...]
    inequalities: tuple[Row, ...]
    dim_names: Names = field(compare=False)
    symbol_names: Names = field(compare=False)

    def __init__(
        self,
        num_dims: int = 0,
        num_symbols: int = 0,
        num_locals: int = 0,
        equalities: Iterable[Sequence[int]] = (),
        inequalities: Iterable[Sequence[int]] = (),
        dim_names: Sequence[str] = (),
        symbol_names: Sequence[str] = (),
    ) -> None:
        num_dims = column_count(num_dims, "num_dims")
        num_symbols = column_count(num_symbols, "num_symbols")
        num_locals = column_count(num_locals, "num_locals")
        width = num_dims + num_symbols + num_locals
        vars(self).update(
            num_dims=num_dims,
            num_symbols=num_symbols,
            num_locals=num_locals,
            equalities=tuple([_row(r, width) for r in listed(equalities, "equalities")]),
            inequalities=tuple([_row(r, width) for r in listed(inequalities, "inequalities")]),
            dim_names=names.checked("dim", dim_names, num_dims),
            symbol_names=names.checked("symbol", symbol_names, num_symbols),
        )

    @staticmethod
    def parse(
        text: str, dim_names: Sequence[str] = (), symbol_names: Sequence[str] = ()
    ) -> FlatAffineConstraints:
        """From `(i)[N] : (0 <= i < N)`, or from `0 <= i < N and i % 2 == 0` over given names."""
        given = names.checked("dim", dim_names), names.checked("symbol", symbol_names)
        return from_labelled(Labelled.of(*read_constraints(text, *given)))

    @staticmethod
    def from_integer_set(source: IntegerSet | IntegerValueSet) -> FlatAffineConstraints:
        """The same points, with a local for each division. Operands name their columns."""
        return from_labelled(columns.of_set(source))

    @staticmethod
    def from_map(source: AffineMap | AffineValueMap) -> FlatAffineConstraints:
        """The graph of a map: its dims, then a dim equal to each result."""
        return from_labelled(columns.graph_of(source))

    @property
    def pieces(self) -> tuple[FlatAffineConstraints, ...]:
        """Itself alone, so that code for a `ConstraintUnion` takes one system too."""
        return (self,)

    def with_inequality(self, row: Sequence[int]) -> FlatAffineConstraints:
        """The system with `row >= 0` as well."""
        return self._with(self._system.where(_row(row, self._width)))

    def with_equality(self, row: Sequence[int]) -> FlatAffineConstraints:
        """The system with `row == 0` as well."""
        return self._with(self._system.meet(System(self._width, [_row(row, self._width)])))

    def fix(self, position: int | str, value: int) -> FlatAffineConstraints:
        """The system with one column equal to `value`. The column stays."""
        return self.with_equality(unit(self._width, self._column(position), 1, -integer(value)))

    def add_dims(
        self, added: int | Sequence[str] = 1, position: int | None = None
    ) -> FlatAffineConstraints:
        """With unconstrained dims, given by number or by name: last, or before dim `position`."""
        dims, at = names.extended("dim", self.dim_names, added, position)
        system = columns.inserted(self._system, at, len(dims) - self.num_dims)
        return from_labelled(Labelled(dims, self.symbol_names, system))

    def add_symbols(
        self, added: int | Sequence[str] = 1, position: int | None = None
    ) -> FlatAffineConstraints:
        """As `add_dims`; `position` counts symbols only."""
        symbols, at = names.extended("symbol", self.symbol_names, added, position)
        system = columns.inserted(self._system, self.num_dims + at, len(symbols) - self.num_symbols)
        return from_labelled(Labelled(self.dim_names, symbols, system))

    def add_locals(self, count: int = 1) -> FlatAffineConstraints:
        """With unconstrained locals after the others."""
        return self._with(
            columns.inserted(self._system, self._width, column_count(count, "the count"))
        )

    def add_floordiv(self, row: Sequence[int], divisor: int) -> FlatAffineConstraints:
        """With a last local that equals `row floordiv divisor`."""
        row, divisor = _row(row, self._width), integer(divisor, "a divisor")
        return self._with(columns.with_floordiv(self._system, row, divisor))

    def remove(self, position: int | str, count: int = 1) -> FlatAffineConstraints:
        """Without columns that no row uses."""
        return from_labelled(columns.removed(self._labelled, self._span(position, count)))

    def align(self, dim_names: Sequence[str], symbol_names: Sequence[str]) -> FlatAffineConstraints:
        """Over these dims and symbols, which include the present ones by name, in any order."""
        given = names.checked("dim", dim_names), names.checked("symbol", symbol_names)
        return from_labelled(columns.aligned(self._labelled, *given))

    @overload
    def intersect(
        self, other: FlatAffineConstraints | IntegerSet | str
    ) -> FlatAffineConstraints: ...
    @overload
    def intersect(self, other: Points) -> Any: ...
    def intersect(self, other: Points | IntegerSet | str) -> Any:
        """The points in both. Dims match by position; symbols by name if both sets name them."""
        return self._like(algebra.intersection(self._pieces, self._beside(other)))

    def union(self, other: Points | IntegerSet | str) -> Any:
        """The points in either, matched as in `intersect`."""
        return self._like(algebra.union(self._pieces, self._beside(other)))

    def compose(self, map: AffineMap | AffineValueMap) -> FlatAffineConstraints:
        """With a dim after the others that equals each result of a map of the dims and symbols."""
        return from_labelled(columns.composed(self._labelled, map))

    def passes_gcd_test(self) -> bool:
        """Whether each equality alone has an integer solution. False proves the system empty."""
        return not any(map(fails_gcd_test, self.equalities))

    def tighten(self) -> FlatAffineConstraints:
        """With each row divided by its gcd, and parallel and opposite inequalities merged."""
        return self._with(elimination.tighten(self._system, Steps()))

    def remove_redundant(self) -> FlatAffineConstraints:
        """Without any row that the others imply at integer points."""
        return self._with(elimination.irredundant(self._system, Steps()))

    def fourier_motzkin(self, position: int | str) -> Elimination:
        """Eliminate a column over the rationals, and tell whether that added integer points."""
        column, system, steps = self._column(position), self._system, Steps()
        shadow = elimination.real_shadow(system, column, steps)
        exact = elimination.is_exact_shadow(system, shadow, column, steps)
        return Elimination(self._with(shadow).remove(column), exact)

    def gaussian_eliminate(self, position: int | str) -> Elimination:
        """As `fourier_motzkin`, for a column that an equality gives, so no row is added."""
        if not any(row[self._column(position)] for row in self.equalities):
            raise InvalidArgumentError(f"no equality uses column {position}; try fourier_motzkin")
        return self.fourier_motzkin(position)

    def project_out(self, position: int | str, count: int = 1) -> FlatAffineConstraints:
        """Exactly the values that the other columns take, with locals where they are needed."""
        span = self._span(position, count)
        return from_labelled(columns.project_out(self._labelled, span, Steps()))

    def sample(self) -> Row | None:
        """The dims, symbols and locals of one point, or None if the system is empty."""
        return find_point(self._system, Steps())

    def constant_bounds(self, position: int | str) -> Bounds:
        """A column's least and greatest value, each None if unbounded; or an `EmptySetError`."""
        objective = unit(self._width, self._column(position))
        return nonempty(value_range(self._system, objective, Steps()))

    def symbolic_bounds(
        self, position: int | str, in_terms_of: Iterable[int | str] | None = None
    ) -> SymbolicBounds:
        """A dim's bounds in the symbols and the dims before it, or the dims `in_terms_of`."""
        dim = names.position_of("dim", position, self.dim_names)
        given = range(dim) if in_terms_of is None else listed(in_terms_of, "in_terms_of")
        unwanted = {*range(self.num_dims)} - {self._column(other) for other in given} | {dim}
        if self.is_empty():
            raise EmptySetError
        system, variables, steps = self._system, self._variables, Steps()
        known = {column: each for column, each in enumerate(variables) if column not in unwanted}
        *sides, exact = column_bounds(system, dim, known, steps)
        lower, upper = (
            tuple(form.to_expr() for form in tightest(side, sign, system, variables, steps))
            for side, sign in zip(sides, (1, -1))
        )
        return SymbolicBounds(lower, upper, exact)

    def is_hyper_rectangular(self) -> bool:
        """Whether the points form a box for each value of the symbols, whatever the rows."""
        return is_box(self._system, self.num_dims, self.num_symbols, Steps())

    def row_to_expr(self, row: Sequence[int]) -> AffineExpr:
        """A row as an expression, with each local as the division that the system makes it."""
        meanings = meanings_of(self._system, enumerate(self._variables))
        return form_of(_row(row, self._width), meanings).to_expr()

    def to_integer_set(self) -> IntegerSet:
        """The same points as expressions, with divisions in place of locals."""
        equalities, inequalities = self._forms(Steps())
        constraints = [(form.to_expr(), True) for form in equalities]
        constraints += [(form.to_expr(), False) for form in inequalities]
        return IntegerSet(self.num_dims, self.num_symbols, constraints)

    def __repr__(self) -> str:
        return labelled_matrix(self._system, self.dim_names, self.symbol_names)

    @property
    def _width(self) -> int:
        return self.num_dims + self.num_symbols + self.num_locals

    @property
    def _system(self) -> System:
        return System(self._width, self.equalities, self.inequalities)

    @property
    def _labelled(self) -> Labelled:
        return Labelled(self.dim_names, self.symbol_names, self._system)

    def _forms(self, steps: Steps) -> Forms:
        return to_forms(self._system, self._variables, steps)

    def _with(self, system: System) -> FlatAffineConstraints:
        return from_labelled(Labelled(self.dim_names, self.symbol_names, system))

    def _column(self, position: int | str) -> int:
        return names.position_of("column", position, self._names, self._width)

    def _span(self, position: int | str, count: int) -> range:
        return names.span_of("column", position, count, self._names, self._width)


def _row(row: Iterable[int], num_columns: int) -> Row:
    try:
        entries = tuple(map(index, row))  # NumPy's integers become Python's, which cannot overflow
    except TypeError:
        raise InvalidArgumentError(f"a row must be a list of integers, not {row!r}") from None
    if len(entries) != num_columns + 1:
        raise InvalidArgumentError(
            f"a row needs {num_columns + 1} entries (dims, symbols, locals, the constant), "
            f"not {len(entries)}"
        )
    return entries


def from_labelled(labelled: Labelled) -> FlatAffineConstraints:
    dims, symbols, (width, equalities, inequalities) = labelled
    return FlatAffineConstraints(
        len(dims), len(symbols), width - labelled.num_named, equalities, inequalities, dims, symbols
    )


def from_forms(
    dim_names: Sequence[str],
    symbol_names: Sequence[str],
    equalities: Sequence[Linear] = (),
    inequalities: Sequence[Linear] = (),
) -> FlatAffineConstraints:
    """The system in which each form is `== 0` or `>= 0`, with a local for each division."""
    forms = Forms(equalities, inequalities)
    return from_labelled(Labelled.of(tuple(dim_names), tuple(symbol_names), forms))
