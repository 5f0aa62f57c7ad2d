"""A count that is worked out when its parameters get values. Importing this module loads sympy."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import sympy

from polyana.affine.formulas import symbol
from polyana.constraints.algebra import Pieces
from polyana.constraints.names import numbered
from polyana.constraints.points import set_of
from polyana.constraints.rows import Row, System
from polyana.constraints.union import PointSet
from polyana.counting.points import count_points

_Rows = tuple[int, int, tuple[tuple[int, tuple[Row, ...], tuple[Row, ...]], ...]]
"""A set as plain numbers: how many dims and symbols, and each piece's columns and rows."""


def deferred_count(points: PointSet) -> Any:
    """The number of points, as a `PointCount` of the set's symbols."""
    pieces = tuple((x._width, x.equalities, x.inequalities) for x in points.pieces)
    rows = points.num_dims, points.num_symbols, pieces
    return PointCount(_Set(rows), *map(symbol, points.symbol_names))


def _count(rows: _Rows, known: Mapping[int, int]) -> Any:
    """A formula in `s0`, `s1`, ...: the symbols, in order, whose values are not `known`."""
    num_dims, num_symbols, systems = rows
    fixed, left = [num_dims + position for position in known], num_symbols - len(known)
    pieces = []
    for system in map(System._make, systems):
        rest = [column for column in range(system.num_columns) if column not in fixed]
        pieces.append(system.select(fixed + rest).at(list(known.values())))
    dims, symbols = numbered("dim", num_dims), numbered("symbol", left)
    return count_points(set_of(Pieces(dims, symbols, pieces)))


def _for_lambdify(rows: _Rows, *values: Any) -> Any:
    import numpy

    def count(*point: int) -> int:
        return int(_count(rows, dict(enumerate(map(int, point)))))

    return numpy.frompyfunc(count, len(values), 1)(*values)


class _Set(sympy.AtomicExpr):  # type: ignore[misc]
    __slots__ = ("rows",)
    is_commutative = True
    rows: _Rows

    def __new__(cls, rows: _Rows) -> Any:
        atom = super().__new__(cls)
        atom.rows = rows
        return atom

    def __getnewargs__(self) -> tuple[_Rows]:
        return (self.rows,)

    _hashable_content = __getnewargs__

    def _sympystr(self, *_: Any) -> str:
        return "cells"

    def _latex(self, *_: Any) -> str:
        return r"\mathrm{cells}"


class PointCount(sympy.Function):  # type: ignore[misc]
    """The exact number of points of a set whose closed form is too long to be of use.

    It becomes a number as soon as every parameter is one. `doit()` gives the closed form.

    >>> import polyana as pa
    >>> pairs = deferred_count(pa.FlatAffineConstraints.parse("(i, j)[N] : (0 <= j < i < N)"))
    >>> pairs, pa.evaluate(pairs, N=100), pairs.doit()
    (PointCount(cells, N), 4950, Piecewise((N*(N - 1)/2, N >= 2), (0, True)))
    """

    is_integer = is_nonnegative = True
    _imp_ = staticmethod(_for_lambdify)

    @classmethod
    def eval(cls, points: _Set, *values: Any) -> Any:
        if all(value.is_Integer for value in values):
            return _count(points.rows, dict(enumerate(map(int, values))))
        return None

    def doit(self, **_: Any) -> Any:
        points, *values = self.args
        known = {position: int(x) for position, x in enumerate(values) if x.is_Integer}
        left = [value for value in values if not value.is_Integer]
        names = map(symbol, numbered("symbol", len(left)))
        return _count(points.rows, known).xreplace(dict(zip(names, left)))

    def _eval_evalf(self, precision: int) -> None:
        return None

    def _pythoncode(self, printer: Any) -> str:
        points, *values = self.args
        return f"PointCount({points.rows}, {', '.join(map(printer._print, values))})"

    _numpycode = _mpmathcode = _lambdacode = _pythoncode
