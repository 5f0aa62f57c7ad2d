"""Expressions of the loop IR: one language for values, subscripts, bounds and conditions.

Nothing here says what is affine; `polyana.ir.piecewise` finds that out. Indices and parameters
are mathematical integers. Other operands convert as in C (`polyana.ir.types`), except that a
variable with no type computes as it does in NumPy.

Expressions are interned: equal ones are one object, so they compare and hash in constant time.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Self

from polyana.affine.interning import ABSENT, Interned, lookup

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


_FEATURES = (
    *("index", "parameter", "scalar", "cell", "real", "cast", "span", "opaque", "call", "foldable"),
    "other",
    *("loop", "if", "while", "jump", "scale", "assignment"),
    *("+", "-", "*", "<", "<=", ">", ">=", "select"),  # the common ones get the small numbers
    *sorted(UNARY_MATH | BINARY_MATH | COMPARISONS | LOGIC | BITWISE | ARITHMETIC | {*OF_NUMPY}),
)
_BITS = {name: 1 << n for n, name in enumerate(dict.fromkeys(_FEATURES))}


def features(*names: str) -> int:
    """A set of features, as bits. With them, a pass skips what cannot concern it.

    An expression has the features of all its parts. Each operation is one, by its name, or is
    "other" if only a reader knows it. The rest are "index", "parameter", "cast", "span" and
    "opaque"; "scalar" and "cell" for references without subscripts and with them; "real" for a
    literal or a cast that is no integer; "call" for an `Opaque` that writes; and "foldable" for an
    operation or a cast on literals alone.
    `polyana.ir.nodes.features_of` has some more.

    >>> bool(op("+", Index("i"), 1).features & features("index", "cell"))
    True
    """
    return sum(_BITS[name] for name in set(names))


INDEX, PARAMETER, SCALAR, CELL = map(features, ("index", "parameter", "scalar", "cell"))
OPAQUE, CALL, FOLDABLE = map(features, ("opaque", "call", "foldable"))
REF = SCALAR | CELL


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


class Expression(Interned, Arithmetic):
    """What all kinds of expression share. They print as code."""

    _TRAITS = ("features", "size")
    __slots__ = _TRAITS

    features: int
    """What occurs in it, as the function `features` says."""
    size: int
    """Its number of nodes, in which a shared part counts each time."""

    @classmethod
    def _of(cls, *fields: Any) -> Self:
        try:
            return cls._intern((cls, *fields), *fields)
        except (AttributeError, TypeError):
            # A user may give a list or a plain number, which validation converts or refuses.
            return cls._made((*fields, -1, 1))

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), tuple(getattr(self, name) for name in self.__match_args__)

    def __repr__(self) -> str:
        return show(self)  # type: ignore[arg-type]


def _summary(own: int, parts: tuple[Expr, ...]) -> tuple[int, int]:
    """The features and the size of an expression with these parts."""
    if type(parts) is not tuple:
        raise TypeError
    size = 1
    for part in parts:
        own |= part.features
        size += part.size
    return own, size


@dataclass(frozen=True, slots=True, init=False, repr=False, eq=False)
class Literal(Expression):
    """A number. With no type it is a mathematical integer, or a float of Python's."""

    value: int | float
    dtype: str | None = None

    def __new__(cls, value: int | float, dtype: str | None = None) -> Self:
        # To Python, 1 equals 1.0 and 0.0 equals -0.0; as constants they differ.
        number = value if type(value) is int else (type(value), repr(value))
        key = cls, number, dtype and repr(dtype)
        return lookup(key, ABSENT)() or cls._intern(key, value, dtype)

    @classmethod
    def _traits(cls, *fields: Any) -> tuple[int, int]:
        return 0 if isinstance(fields[0], int) else _BITS["real"], 1


@dataclass(frozen=True, slots=True, init=False, repr=False, eq=False)
class Index(Expression):
    """The index of the enclosing loop with this `Loop.index`."""

    name: str

    def __new__(cls, name: str) -> Self:
        return cls._of(name)

    @classmethod
    def _traits(cls, *fields: Any) -> tuple[int, int]:
        return INDEX, 1


@dataclass(frozen=True, slots=True, init=False, repr=False, eq=False)
class Parameter(Expression):
    """An integer that is fixed for a run of the kernel."""

    name: str

    def __new__(cls, name: str) -> Self:
        return cls._of(name)

    @classmethod
    def _traits(cls, *fields: Any) -> tuple[int, int]:
        return PARAMETER, 1


@dataclass(frozen=True, slots=True, init=False, repr=False, eq=False)
class Ref(Expression):
    """A cell of a variable, with one subscript per dimension. A scalar has none."""

    array: str
    subscripts: tuple[Expr, ...] = ()

    def __new__(cls, array: str, subscripts: tuple[Expr, ...] = ()) -> Self:
        return cls._of(array, subscripts)

    @classmethod
    def _traits(cls, *fields: Any) -> tuple[int, int]:
        return _summary(CELL if fields[1] else SCALAR, fields[1])


@dataclass(frozen=True, slots=True, init=False, repr=False, eq=False)
class Op(Expression):
    """A pure operation from the sets above, or `select` of a condition and two values."""

    name: str
    operands: tuple[Expr, ...]

    def __new__(cls, name: str, operands: tuple[Expr, ...]) -> Self:
        try:  # most are there already, and this saves them two calls
            return lookup((cls, name, operands), ABSENT)() or cls._of(name, operands)
        except TypeError:
            return cls._of(name, operands)

    @classmethod
    def _traits(cls, *fields: Any) -> tuple[int, int]:
        name, operands = fields
        own = _BITS.get(name) or _BITS["other"]
        for operand in operands:
            if type(operand) is not Literal:
                return _summary(own, operands)
        return _summary(own | FOLDABLE, operands)


@dataclass(frozen=True, slots=True, init=False, repr=False, eq=False)
class Cast(Expression):
    """A conversion as in C: floats truncate to integers, and integers wrap.

    In a Python kernel it is `int(x)`, `float(x)` or `bool(x)`. With `strong`, or with any other
    type, it gives one of NumPy's scalars, as `np.int64(x)` does.
    """

    dtype: str
    operand: Expr
    strong: bool = False

    def __new__(cls, dtype: str, operand: Expr, strong: bool = False) -> Self:
        return cls._of(dtype, operand, strong)

    @classmethod
    def _traits(cls, *fields: Any) -> tuple[int, int]:
        dtype, operand, _ = fields
        own = _BITS["cast"] | _BITS["real"] * dtype.startswith("float")
        return _summary(own | FOLDABLE * (type(operand) is Literal), (operand,))


@dataclass(frozen=True, slots=True, init=False, repr=False, eq=False)
class Span(Expression):
    """A subscript that covers `length` cells from `start`; with neither, the whole dimension.

    It stands only in the `reads` and `writes` of an `Opaque`.
    """

    start: Expr | None = None
    length: Expr | None = None

    def __new__(cls, start: Expr | None = None, length: Expr | None = None) -> Self:
        return cls._of(start, length)

    @classmethod
    def _traits(cls, *fields: Any) -> tuple[int, int]:
        return _summary(_BITS["span"], tuple(x for x in fields if x is not None))


@dataclass(frozen=True, slots=True, init=False, repr=False, eq=False)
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

    def __new__(
        cls,
        name: str,
        operands: tuple[Expr, ...] = (),
        reads: tuple[Ref, ...] = (),
        writes: tuple[Ref, ...] = (),
        dtype: str | None = None,
        exact: bool = False,
    ) -> Self:
        return cls._of(name, operands, reads, writes, dtype, exact)

    @classmethod
    def _traits(cls, *fields: Any) -> tuple[int, int]:
        _, operands, reads, writes, *_ = fields
        return _summary(OPAQUE | CALL * bool(writes), operands + reads + writes)


Expr = Literal | Index | Parameter | Ref | Op | Cast | Span | Opaque


def as_expression(x: Any) -> Any:
    """A number as a literal. Anything else stays as it is."""
    if isinstance(x, Real):
        return Literal(int(x) if isinstance(x, Integral) else float(x))
    return x


def op(name: str, *operands: Expr | int) -> Op:
    """An operation, with plain integers allowed as operands."""
    return Op(name, tuple([Literal(x) if isinstance(x, int) else x for x in operands]))


def chained(name: str, operands: Sequence[Expr]) -> Expr:
    """An `and` or an `or` of one operand or more. The tree is balanced, as passes recurse on it."""
    if len(operands) == 1:
        return operands[0]
    half = (len(operands) + 1) // 2
    return Op(name, (chained(name, operands[:half]), chained(name, operands[half:])))


def children(expr: Expr) -> tuple[Expr, ...]:
    if type(expr) is Op:
        return expr.operands
    if type(expr) is Ref:
        return expr.subscripts
    match expr:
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


def parts_with(wanted: int, exprs: Iterable[Expr]) -> set[Expr]:
    """The distinct subexpressions that have one of these features."""
    found: set[Expr] = set()
    pending = list(exprs)
    for expr in pending:
        if expr.features & wanted and expr not in found:
            found.add(expr)
            if expr.size > 1:
                pending += children(expr)
    return found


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
