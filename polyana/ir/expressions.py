"""Expressions of the loop IR: one language for values, subscripts, bounds and conditions.

Nothing here says what is affine; `polyana.ir.piecewise` finds that out. Indices and parameters
are mathematical integers. Other operands convert as in C (`polyana.ir.types`), except that a
variable with no type computes as it does in NumPy.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

UNARY_MATH = frozenset(
    {"sqrt", "cbrt", "exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "erf", "erfc"}
    | {"sin", "cos", "tan", "asin", "acos", "atan", "sinh", "cosh", "tanh"}
    | {"asinh", "acosh", "atanh", "floor", "ceil", "trunc", "round", "rint"}
)
"""With C's meaning: `round` takes halves away from zero, `rint` to even. All give floats."""
BINARY_MATH = frozenset({"pow", "atan2", "hypot", "copysign", "fmin", "fmax"})
COMPARISONS = frozenset({"<", "<=", ">", ">=", "==", "!="})
LOGIC = frozenset({"and", "or", "not"})
"""They give booleans; `and` and `or` skip their second operand as in C."""
BITWISE = frozenset({"&", "|", "^", "~", "<<", ">>"})
DIVISIONS = frozenset({"floordiv", "ceildiv", "mod", "truncdiv", "rem"})
"""`floordiv` and `mod` are Python's `//` and `%`; `truncdiv` and `rem` are C's `/` and `%`."""
ARITHMETIC = frozenset({"+", "-", "*", "/", "neg", "abs", "min", "max"}) | DIVISIONS
"""`/` is true division. `min` and `max` take two operands or more, and keep the first of a pair
that has a NaN."""
OF_NUMPY = {"clip": 3, "where": 3} | dict.fromkeys(
    ("maximum", "minimum", "power", "logical_and", "logical_or", "logical_xor"), 2
)
"""NumPy's functions of these names, with their numbers of operands. Only Python kernels have them,
except that any kernel may take the `maximum` or `minimum` of floats.

They differ from Python's own: they give NumPy's scalars, `maximum` passes on every NaN, and
`where` evaluates all of its operands.
"""
OF_NUMPY |= dict.fromkeys(("absolute", "fabs", "square", "sign", "around", "logical_not"), 1)
OF_NUMPY |= dict.fromkeys(("isnan", "isinf", "isfinite"), 1)


def _operator(name: str, *, swapped: bool = False) -> Callable[..., Any]:
    return lambda *operands: operands[0]._applied(name, operands[:: -1 if swapped else 1])


class Arithmetic:
    """Python's arithmetic operators, which build the operation of the same meaning."""

    __slots__ = ()
    __array_ufunc__ = None  # so that a NumPy number on the left defers to them

    __add__, __radd__ = _operator("+"), _operator("+", swapped=True)
    __sub__, __rsub__ = _operator("-"), _operator("-", swapped=True)
    __mul__, __rmul__ = _operator("*"), _operator("*", swapped=True)
    __truediv__, __rtruediv__ = _operator("/"), _operator("/", swapped=True)
    __floordiv__, __rfloordiv__ = _operator("floordiv"), _operator("floordiv", swapped=True)
    __mod__, __rmod__ = _operator("mod"), _operator("mod", swapped=True)
    __neg__ = _operator("neg")

    def _applied(self, name: str, operands: Iterable[Any]) -> Any:
        return Op(name, tuple(map(as_expression, operands)))


class Expression(Arithmetic):
    """What all kinds of expression share. They print as code."""

    __slots__ = ()

    def __repr__(self) -> str:
        return show(self)  # type: ignore[arg-type]


@dataclass(frozen=True, slots=True, repr=False)
class Literal(Expression):
    """A number. With no type it is a mathematical integer, or a float of Python's."""

    value: int | float
    dtype: str | None = None

    def __eq__(self, other: object) -> bool:
        # To Python, 1 equals 1.0 and 0.0 equals -0.0; as constants they differ.
        return isinstance(other, Literal) and (repr(self.value), self.dtype) == (
            repr(other.value),
            other.dtype,
        )

    def __hash__(self) -> int:
        return hash(self.value) if self.value == self.value else 0


@dataclass(frozen=True, slots=True, repr=False)
class Index(Expression):
    """The index of the enclosing loop with this `Loop.index`."""

    name: str


@dataclass(frozen=True, slots=True, repr=False)
class Parameter(Expression):
    """An integer that is fixed for a run of the kernel."""

    name: str


@dataclass(frozen=True, slots=True, repr=False)
class Ref(Expression):
    """A cell of a variable, with one subscript per dimension. A scalar has none."""

    array: str
    subscripts: tuple[Expr, ...] = ()


@dataclass(frozen=True, slots=True, repr=False)
class Op(Expression):
    """A pure operation from the sets above, or `select` of a condition and two values."""

    name: str
    operands: tuple[Expr, ...]


@dataclass(frozen=True, slots=True, repr=False)
class Cast(Expression):
    """A conversion as in C: floats truncate to integers, and integers wrap.

    In a Python kernel it is `int(x)`, `float(x)` or `bool(x)`. With `strong`, or with any other
    type, it gives one of NumPy's scalars, as `np.int64(x)` does.
    """

    dtype: str
    operand: Expr
    strong: bool = False


@dataclass(frozen=True, slots=True, repr=False)
class Span(Expression):
    """A subscript that covers `length` cells from `start`; with neither, the whole dimension.

    It stands only in the `reads` and `writes` of an `Opaque`.
    """

    start: Expr | None = None
    length: Expr | None = None


@dataclass(frozen=True, slots=True, repr=False)
class Opaque(Expression):
    """A call or operation that is not modelled, so it cannot be run.

    It evaluates its operands, may read `reads` and may then write `writes`. With `exact`, it
    is known to touch all of those cells, as a vector store does.
    """

    name: str
    operands: tuple[Expr, ...] = ()
    reads: tuple[Ref, ...] = ()
    writes: tuple[Ref, ...] = ()
    dtype: str | None = None
    exact: bool = False


Expr = Literal | Index | Parameter | Ref | Op | Cast | Span | Opaque


def as_expression(x: Any) -> Any:
    """A number as a literal. Anything else stays as it is."""
    if isinstance(x, Real):
        return Literal(int(x) if isinstance(x, Integral) else float(x))
    return x


def op(name: str, *operands: Expr | int) -> Op:
    """An operation, with plain integers allowed as operands."""
    return Op(name, tuple(Literal(x) if isinstance(x, int) else x for x in operands))


def children(expr: Expr) -> tuple[Expr, ...]:
    match expr:
        case Op():
            return expr.operands
        case Ref():
            return expr.subscripts
        case Cast():
            return (expr.operand,)
        case Span():
            return tuple(part for part in (expr.start, expr.length) if part is not None)
        case Opaque():
            return expr.operands + expr.reads + expr.writes
    return ()


_LEAVES = frozenset({Literal, Index, Parameter})


def subexpressions(*exprs: Expr) -> Iterator[Expr]:
    """Every node under `exprs`, parents first, left to right."""
    stack = list(reversed(exprs))
    while stack:
        expr = stack.pop()
        yield expr
        if type(expr) is Op:  # the common kinds need no call, and every pass comes through here
            stack += expr.operands[::-1]
        elif type(expr) not in _LEAVES:
            stack += children(expr)[::-1]


_INFIX = {
    name: (sign or name, precedence)
    for precedence, group in enumerate(
        [
            {"or": ""},
            {"and": ""},
            {"<": "", "<=": "", ">": "", ">=": "", "==": "", "!=": ""},
            {"|": ""},
            {"^": ""},
            {"&": ""},
            {"<<": "", ">>": ""},
            {"+": "", "-": ""},
            {"*": "", "/": "", "floordiv": "//", "mod": "%"},
        ]
    )
    for name, sign in group.items()
}
_COMPARISON, _TIGHTEST = _INFIX["<"][1], _INFIX["*"][1] + 1


def show(expr: Expr, around: int = 0) -> str:
    """`expr` much as Python writes it, in brackets if it binds less tightly than `around`."""
    match expr:
        case Literal(value):
            return str(value)
        case Index(name) | Parameter(name) | Ref(name, ()):
            return str(name)
        case Ref(name, subscripts):
            return f"{name}[{', '.join(map(show, subscripts))}]"
        case Span(start, length) if start is not None and length is not None:
            return f"{show(start)}:{show(Op('+', (start, length)))}"
        case Span():
            return ":"
        case Cast(dtype, operand):
            return f"{dtype}({show(operand)})"
        case Op("neg", (operand,)):
            return f"-{show(operand, _TIGHTEST)}"
        case Op(name, (first, *rest)) if name in _INFIX and rest:
            sign, precedence = _INFIX[name]
            parts = [show(first, precedence + (precedence == _COMPARISON))]
            text = f" {sign} ".join(parts + [show(x, precedence + 1) for x in rest])
            return f"({text})" if precedence < around else text
        case Opaque("", (), (first, *_)):  # an array as the operand of a call
            return show(first)
        case Op(name, operands) | Opaque(name, operands):
            return f"{name}({', '.join(map(show, operands))})"
    return repr(expr)  # a mistake in a program that a user has built
