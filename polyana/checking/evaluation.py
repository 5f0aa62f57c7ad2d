"""Values at chosen points, computed apart from the code whose answers are checked."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from polyana.affine.expr import AffineExpr, Binary, Constant, Dim, Variable
from polyana.checking.report import Outcome

Point = tuple[int, ...]
Values = list[int | None]

_OPERATIONS: dict[str, Callable[[int, int], int | None]] = {
    "+": lambda a, b: a + b,
    "*": lambda a, b: a * b,
    "floordiv": lambda a, b: (a - a % b) // b if b > 0 else None,
    "ceildiv": lambda a, b: (a + -a % b) // b if b > 0 else None,
    "mod": lambda a, b: a - a // b * b if b > 0 else None,
}


def values_at(expr: AffineExpr, num_dims: int, points: Sequence[Point]) -> Values:
    """The value at each point (dims, then symbols); None where a divisor is not positive."""

    def leaf(node: AffineExpr) -> Values:
        if isinstance(node, Constant):
            return [node.value] * len(points)
        assert isinstance(node, Variable)
        column = node.position + (0 if isinstance(node, Dim) else num_dims)
        return [point[column] for point in points]

    def binary(node: Binary, lhs: Values, rhs: Values) -> Values:
        operation = _OPERATIONS[node.keyword]
        return [None if a is None or b is None else operation(a, b) for a, b in zip(lhs, rhs)]

    return expr.fold(leaf, binary)


def formula_at(formula: Any, values: Mapping[str, int]) -> Any:
    """A sympy formula with integers in place of its symbols."""
    import sympy

    numbers = {symbol: sympy.Integer(values[symbol.name]) for symbol in formula.free_symbols}
    result = formula.xreplace(numbers)
    return int(result) if result.is_Integer else result


def count_case(at: dict[str, int], formula: Any, theirs: Any, of: str = "") -> Outcome:
    """That a formula gives a traced number, or bounds it as its label says."""
    from polyana.counting.labels import LowerBound, UpperBound, unlabelled

    value = formula_at(unlabelled(formula), at)
    if isinstance(formula, UpperBound):
        return Outcome(at, f"at most {value}{of}", theirs, bool(value >= theirs))
    if isinstance(formula, LowerBound):
        return Outcome(at, f"at least {value}{of}", theirs, bool(value <= theirs))
    return Outcome(at, f"{value}{of}", theirs, value == theirs)


def points_for(
    exprs: Iterable[AffineExpr], num_dims: int, num_symbols: int, count: int
) -> list[Point]:
    """Small points, and points beside multiples of the constants, where rounding shows."""
    nodes = [node for expr in exprs for node in expr.walk()]
    constants = [1, *(node.value for node in nodes if isinstance(node, Constant))]
    dividing = not all(node.is_pure_affine for node in nodes)
    rng = random.Random(0)

    def coordinate(reach: int) -> int:
        near = rng.choice(constants) * rng.randint(-3, 3) if reach > 8 else 0
        return near + rng.randint(-reach, reach) // rng.choice((1, reach))

    points = []
    for number in range(count):
        reach = (2, 8, 64)[number % 3]
        symbols = [coordinate(reach) for _ in range(num_symbols)]
        if dividing and number % 4 < 3:  # most divisors are positive where the symbols are
            symbols = [abs(value) or 1 for value in symbols]
        points.append((*(coordinate(reach) for _ in range(num_dims)), *symbols))
    return list(dict.fromkeys(points))
