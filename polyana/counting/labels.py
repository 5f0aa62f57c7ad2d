"""The label on a count that may be too high. Importing this module loads sympy."""

from __future__ import annotations

from typing import Any

import sympy


class UpperBound(sympy.Function):  # type: ignore[misc]
    """A formula that the true count does not exceed. The label survives `subs` and arithmetic.

    `.bound` and `int()` take it off, and `<` and the like compare the bound itself.

    >>> N = sympy.Symbol("N", integer=True)
    >>> UpperBound(N**2).subs(N, 4), UpperBound(N**2).bound
    (UpperBound(16), N**2)
    """

    nargs = 1
    is_extended_real = True

    @classmethod
    def eval(cls, bound: Any) -> Any:
        # No count is below zero, so that bound is exact.
        return bound if bound is sympy.S.Zero or isinstance(bound, cls) else None

    @property
    def bound(self) -> Any:
        return self.args[0]

    def __int__(self) -> int:
        return int(self.bound)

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

    def _latex(self, printer: Any, exp: str | None = None) -> str:
        text = rf"\operatorname{{at\ most}}\left({printer._print(self.bound)}\right)"
        return text if exp is None else f"{text}^{{{exp}}}"
