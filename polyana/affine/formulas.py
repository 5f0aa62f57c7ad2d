"""The one way to sympy, whose formulas stay exact under `lambdify`. Importing this loads sympy.

sympy writes `floor((N + 2) / 3)` as `floor(N/3 + 2/3)`, and `lambdify` would compute that in
floats, which is wrong already at `N = 7`. So our formulas are made of subclasses of sympy's own
nodes. They equal those nodes and look the same, but give `lambdify` code in integers.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, reduce
from math import lcm, prod
from typing import Any, ClassVar

import sympy

_Ratio = tuple[str, int]
"""The Python code of a numerator, and its denominator."""


class Twin:
    """The base of a subclass that equals, and hashes as, the sympy class `plain`."""

    __slots__ = ()
    plain: ClassVar[Any]
    args: tuple[Any, ...]

    def __eq__(self, other: Any) -> bool:
        return isinstance(other, self.plain) and self.args == other.args

    __hash__ = sympy.Basic.__hash__  # it uses the name of the class, which a twin shares


class InIntegers:
    """Prints itself for `lambdify`, whatever the module, with operators on integers only."""

    __slots__ = ()

    def _pythoncode(self, printer: Any) -> str:
        code, denominator = _ratio(self, printer)
        return code if denominator == 1 else f"({code}//{denominator})"

    _numpycode = _mpmathcode = _lambdacode = _pythoncode


class floor(InIntegers, Twin, sympy.floor):  # type: ignore[misc]
    plain = sympy.floor


class ceiling(InIntegers, Twin, sympy.ceiling):  # type: ignore[misc]
    plain = sympy.ceiling


class _Recast(Twin):
    """A twin for one formula only: whatever sympy builds from its parts is plain again."""

    __slots__ = ()
    role: ClassVar[type]

    def __new__(cls, *args: Any, **options: Any) -> Any:
        return cls.plain(*args, **options)

    @classmethod
    def _from_args(cls, *args: Any, **options: Any) -> Any:
        return cls.plain._from_args(*args, **options)

    @property
    def func(self) -> Any:
        return self.plain

    def __reduce_ex__(self, protocol: Any) -> tuple[Any, ...]:
        return recast, (_copy(self, self.plain), self.role)


def recast(formula: Any, role: type) -> Any:
    """An equal formula, which has the methods of `role` too."""
    return _copy(formula, _twin_class(formula.func, role))


@cache
def _twin_class(plain: Any, role: type) -> Any:
    members = {"__slots__": (), "plain": plain, "role": role}
    return type(plain)(plain.__name__, (role, _Recast, plain), members)


def _copy(formula: Any, kind: Any) -> Any:
    copy = sympy.Basic.__new__(kind, *formula.args)
    if formula.is_Add or formula.is_Mul or formula.is_Pow:
        copy.is_commutative = all(part.is_commutative for part in formula.args)
    elif isinstance(formula, sympy.Min | sympy.Max):
        copy._argset = formula._argset
    return copy


def whole(formula: Any) -> Any:
    """A formula whose values are integers, marked so that `lambdify` computes them exactly.

    >>> N = symbol("N")
    >>> pairs = whole(N * (N - 1) / 2)
    >>> pairs == N * (N - 1) / 2, sympy.lambdify(N, pairs)(10**12)
    (True, 499999999999500000000000)
    """
    marks = sympy.Add | sympy.Mul | sympy.Min | sympy.Max | sympy.Piecewise
    return recast(formula, InIntegers) if isinstance(formula, marks) else formula


def symbol(name: str) -> Any:
    return sympy.Symbol(name, integer=True)


def _truncated(a: Any, b: Any) -> Any:
    return sympy.sign(a / b) * floor(sympy.Abs(a / b))


# Remainders are written with floor, since sympy rewrites some nested Mod to wrong values.
OPERATIONS: dict[str, Callable[..., Any]] = {
    "+": sympy.Add,
    "*": sympy.Mul,
    "-": lambda a, b: a - b,
    "neg": lambda a: -a,
    "abs": sympy.Abs,
    "min": sympy.Min,
    "max": sympy.Max,
    "floordiv": lambda a, b: floor(a / b),
    "ceildiv": lambda a, b: ceiling(a / b),
    "mod": lambda a, b: a - b * floor(a / b),
    "truncdiv": _truncated,
    "rem": lambda a, b: a - b * _truncated(a, b),
    ">=": sympy.Ge,
    "and": sympy.And,
    "select": lambda test, a, b: sympy.Piecewise((a, test), (b, True)),
}
"""By the names that affine expressions and the loop IR give them."""

# NumPy's own `select` and `maximum` would turn integers into floats, or into 64 bits.
_CHOOSE = "(lambda c, a, b: c*a + (1 - c)*b)"
_EXTREME = "(lambda a, b: a + (b - a)*(b {} a))"


def _ratio(formula: Any, printer: Any) -> _Ratio:
    def alike(parts: Sequence[Any]) -> tuple[list[str], int]:
        """Numerators over one denominator."""
        ratios = [_ratio(part, printer) for part in parts]
        common = lcm(*(below for _, below in ratios))
        return [x if below == common else f"({x}*{common // below})" for x, below in ratios], common

    match formula:
        case sympy.Rational():
            return f"({formula.p})", formula.q
        case sympy.Mul():
            codes, denominators = zip(*(_ratio(factor, printer) for factor in formula.args))
            return f"({'*'.join(codes)})", prod(denominators)
        case sympy.Pow() if formula.exp.is_Integer and formula.exp > 0:
            code, below = _ratio(formula.base, printer)
            return f"({code}**{formula.exp})", below ** int(formula.exp)
        case sympy.Add() | sympy.Mod():
            parts, below = alike(formula.args)
            return f"({(' + ' if formula.is_Add else ' % ').join(parts)})", below
        case sympy.floor() | sympy.ceiling():
            (top, bottom), _ = alike(formula.args[0].as_numer_denom())
            sign = "" if isinstance(formula, sympy.floor) else "-"
            return f"({sign}({sign}{top}//{bottom}))", 1
        case sympy.Max() | sympy.Min():
            parts, below = alike(formula.args)
            pick = _EXTREME.format(">" if isinstance(formula, sympy.Max) else "<")
            return reduce(lambda a, b: f"{pick}({a}, {b})", parts), below
        case sympy.Abs():
            code, below = _ratio(formula.args[0], printer)
            return f"(lambda a: a - 2*a*(a < 0))({code})", below
        case sympy.sign():
            code, _ = _ratio(sympy.Mul(*formula.args[0].as_numer_denom()), printer)
            return f"(lambda a: 1*(a > 0) - 1*(a < 0))({code})", 1
        case sympy.Piecewise() if formula.args[-1].cond is sympy.true:
            (*values, code), below = alike([case.expr for case in formula.args])
            for value, case in reversed([*zip(values, formula.args)]):
                code = f"{_CHOOSE}({_ratio(case.cond, printer)[0]}, {value}, {code})"
            return code, below
        case sympy.Rel():
            return f"({f' {formula.rel_op} '.join(alike(formula.args)[0])})", 1
        case sympy.And() | sympy.Or():
            sign = " & " if isinstance(formula, sympy.And) else " | "
            return f"({sign.join(alike(formula.args)[0])})", 1
    is_marked = isinstance(formula, _Recast)  # the printer would come back here
    return f"({printer._print(_copy(formula, formula.plain) if is_marked else formula)})", 1
