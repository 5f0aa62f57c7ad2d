"""The labels on formulas that are not exact. Importing this module loads sympy."""

from __future__ import annotations

from typing import Any, ClassVar

import sympy

from polyana.affine.formulas import recast


def _with_int(formula: Any) -> Any:
    """The formula, made so that `int()` works on it. sympy cannot round what has a label in it."""
    is_compound = isinstance(formula, sympy.Add | sympy.Mul | sympy.Pow)
    return recast(formula, _HasLabel) if is_compound and formula.has(Label) else formula


def _keeping_int(name: str) -> Any:
    return lambda *operands: _with_int(getattr(sympy.Expr, name)(*operands))


class _HasLabel:
    """A label, or arithmetic on one."""

    __slots__ = ()
    __add__ = __radd__ = _keeping_int("__add__")
    __mul__ = __rmul__ = _keeping_int("__mul__")
    __sub__, __rsub__ = _keeping_int("__sub__"), _keeping_int("__rsub__")
    __truediv__, __rtruediv__ = _keeping_int("__truediv__"), _keeping_int("__rtruediv__")

    def __neg__(self) -> Any:
        return self * -1

    def __int__(self: Any) -> int:
        return int(self.replace(lambda part: isinstance(part, Label), unlabelled))


class Label(_HasLabel, sympy.Function):  # type: ignore[misc]
    """A formula that is not exact. The label survives `subs` and arithmetic.

    `.bound`, `int()`, `float()` and `lambdify` take it off, and `<` and the like compare the
    formula itself.
    """

    nargs = 1
    is_extended_real = True
    _words: ClassVar[str]

    @classmethod
    def eval(cls, bound: Any) -> Any:
        # No count is below zero, so a bound of zero is exact. So is a ratio with zero on top.
        exact = bound is sympy.S.Zero or bound is sympy.S.NaN
        return bound if exact or isinstance(bound, cls) else None

    @property
    def bound(self) -> Any:
        return self.args[0]

    def __le__(self, other: Any) -> Any:
        return self.bound <= other

    def __lt__(self, other: Any) -> Any:
        return self.bound < other

    def __ge__(self, other: Any) -> Any:
        return self.bound >= other

    def __gt__(self, other: Any) -> Any:
        return self.bound > other

    def _eval_evalf(self, precision: int) -> Any:
        return self.bound._eval_evalf(precision) if self.bound.is_number else None

    def _pythoncode(self, printer: Any) -> str:
        return f"({printer._print(self.bound)})"

    _numpycode = _mpmathcode = _lambdacode = _pythoncode

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        text = rf"\operatorname{{{self._words}}}\left({printer._print(self.bound)}\right)"
        return text if exp is None else f"{text}^{{{exp}}}"


# sympy also rebuilds sums and products itself, as in `subs`, and passes them to these functions.
for _kind in (Label, _HasLabel):
    sympy.Basic._constructor_postprocessor_mapping[_kind] = {
        name: [_with_int] for name in ("Add", "Mul", "Pow")
    }


class UpperBound(Label):
    """A formula that the true value does not exceed.

    >>> N = sympy.Symbol("N", integer=True)
    >>> UpperBound(N**2).subs(N, 4), UpperBound(N**2).bound
    (UpperBound(16), N**2)
    """

    _words = r"at\ most"


class LowerBound(Label):
    """A ratio that the true one is not below: an exact count over an upper bound."""

    _words = r"at\ least"


class Estimate(Label):
    """A ratio of two upper bounds, which bounds nothing."""

    _words = "about"


def unlabelled(formula: Any) -> Any:
    return formula.bound if isinstance(formula, Label) else formula


def ratio(above: Any, below: Any) -> Any:
    """The quotient of two counts under one label. Two equal bounds must not cancel as if exact."""
    quotient = with_cases_shared(unlabelled(above) / unlabelled(below))
    if isinstance(above, UpperBound):
        return (Estimate if isinstance(below, UpperBound) else UpperBound)(quotient)
    return LowerBound(quotient) if isinstance(below, UpperBound) else quotient


def with_cases_shared(formula: Any) -> Any:
    """One `Piecewise` in place of several that have the same conditions."""
    parts = formula.atoms(sympy.Piecewise)
    conditions = {tuple(case.cond for case in part.args) for part in parts}
    if len(conditions) != 1:
        return formula
    return sympy.Piecewise(
        *[
            (formula.xreplace({part: part.args[number].expr for part in parts}), condition)
            for number, condition in enumerate(conditions.pop())
        ]
    )
