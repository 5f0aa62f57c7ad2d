"""The value of a formula, by the names of its parameters."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from polyana.arguments import integer
from polyana.errors import InvalidArgumentError


def evaluate(formula: Any, /, **values: int) -> Any:
    """Give the exact value of a formula.

    Args:
        formula: A count or a condition. A tuple, list or dict of formulas gives one of values.
        **values: An integer for each parameter. Names that the formula does not use are ignored.

    Returns:
        An `int`, a sympy `Rational` for a ratio, or a `bool` for a condition. A bound keeps its
        label, as in `UpperBound(96)`, and `int()` takes that off.

    Raises:
        InvalidArgumentError: A parameter has no value, or a value is not an integer.

    Examples:
        >>> import polyana as pa
        >>> pairs = pa.count(pa.FlatAffineConstraints.parse("(i, j)[N] : (0 <= j < i < N)"))
        >>> pa.evaluate(pairs, N=100)
        4950
    """
    import sympy

    numbers = {name: integer(value, f"the value of {name}") for name, value in values.items()}
    if isinstance(formula, Mapping):
        return {key: evaluate(part, **numbers) for key, part in formula.items()}
    if isinstance(formula, tuple | list):
        parts = [evaluate(part, **numbers) for part in formula]
        return parts if isinstance(formula, list) else tuple(parts)
    if isinstance(formula, int):
        return formula
    if not isinstance(formula, sympy.Basic):
        raise InvalidArgumentError(f"evaluate takes a sympy formula, not {formula!r}")
    symbols = formula.free_symbols
    if missing := sorted({symbol.name for symbol in symbols} - set(numbers)):
        given = f"; got {', '.join(numbers)}" if numbers else ""
        raise InvalidArgumentError(f"the formula needs a value for {', '.join(missing)}{given}")
    value = formula.xreplace({symbol: sympy.Integer(numbers[symbol.name]) for symbol in symbols})
    if value is sympy.true or value is sympy.false:
        return bool(value)
    return int(value) if isinstance(value, sympy.Integer) else value
