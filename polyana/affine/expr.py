"""Affine expressions: immutable trees over dims, symbols and integers.

Nodes are interned, so equal structure is the same object. Equality and hashing then take
constant time at any depth, and every traversal is a loop over `walk`, never a recursion.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Protocol, Self, TypeVar

from polyana.affine.forward import Forward
from polyana.affine.integer_like import IntegerLike
from polyana.affine.interning import Interned, from_table, to_table
from polyana.arguments import in_order, integer
from polyana.errors import InvalidArgumentError
from polyana.viewable import Mathematical

T = TypeVar("T")

_Traits = tuple[tuple[int, ...], bool, bool, int, int]


class Context(Protocol):
    """The points at which an expression is used: an `IntegerSet`, a system, a union or a box."""

    @property
    def num_dims(self) -> int: ...

    @property
    def num_symbols(self) -> int: ...


# Defined in simplify.py, divisibility.py and printer.py.
simplified: Forward[[AffineExpr, Context | None], AffineExpr] = Forward()
known_divisor: Forward[[AffineExpr], int] = Forward()
known_multiple: Forward[[AffineExpr, AffineExpr | int], bool] = Forward()
full_text: Forward[[AffineExpr], str] = Forward()
short_text: Forward[[AffineExpr], str] = Forward()


class AffineExpr(Interned, Mathematical):
    """An expression over dims and symbols. Build one with `dim`, `symbol` and operators."""

    _TRAITS = ("order", "is_symbolic_or_constant", "is_pure_affine", "_size", "_divisions")
    __slots__ = _TRAITS

    is_symbolic_or_constant: bool
    """Whether it uses no dim."""
    is_pure_affine: bool
    """Whether, as written, it multiplies and divides by integers only."""
    order: tuple[int, ...]
    """A sort key that is the same in every process: dims, symbols, then the rest by height."""
    _size: int
    _divisions: int
    """The nodes and the divisions of its text, in which a shared part counts each time."""

    def __add__(self, other: AffineExpr | int) -> AffineExpr:
        return combine(Add, self, as_expr(other))

    def __radd__(self, other: int) -> AffineExpr:
        return combine(Add, as_expr(other), self)

    def __sub__(self, other: AffineExpr | int) -> AffineExpr:
        return self + -as_expr(other)

    def __rsub__(self, other: int) -> AffineExpr:
        return as_expr(other) - self

    def __pos__(self) -> AffineExpr:
        return self

    def __neg__(self) -> AffineExpr:
        return self * -1

    def __mul__(self, other: AffineExpr | int) -> AffineExpr:
        return combine(Mul, self, as_expr(other))

    __rmul__ = __mul__

    def floordiv(self, other: AffineExpr | int) -> AffineExpr:
        """The quotient rounded down; the same as `//`."""
        return combine(FloorDiv, self, as_expr(other))

    __floordiv__ = floordiv

    def __rfloordiv__(self, other: int) -> AffineExpr:
        return as_expr(other) // self

    def __truediv__(self, other: object) -> AffineExpr:
        raise InvalidArgumentError("/ does not say how to round; use //, .floordiv or .ceildiv")

    __rtruediv__ = __truediv__

    def ceildiv(self, other: AffineExpr | int) -> AffineExpr:
        """The quotient rounded up."""
        return combine(CeilDiv, self, as_expr(other))

    def __mod__(self, other: AffineExpr | int) -> AffineExpr:
        return combine(Mod, self, as_expr(other))

    def __rmod__(self, other: int) -> AffineExpr:
        return as_expr(other) % self

    def walk(self) -> Iterator[AffineExpr]:
        """Each distinct subexpression once, operands first."""
        seen: set[AffineExpr] = set()
        stack: list[tuple[AffineExpr, bool]] = [(self, False)]
        while stack:
            node, expanded = stack.pop()
            if node in seen:
                continue
            if isinstance(node, Binary) and not expanded:
                stack += [(node, True), (node.rhs, False), (node.lhs, False)]
            else:
                seen.add(node)
                yield node

    def fold(self, leaf: Callable[[AffineExpr], T], binary: Callable[[Binary, T, T], T]) -> T:
        """Compute a value per node from its operands' values, and return the root's."""
        values: dict[AffineExpr, T] = {}
        for node in self.walk():
            if isinstance(node, Binary):
                values[node] = binary(node, values[node.lhs], values[node.rhs])
            else:
                values[node] = leaf(node)
        return values[self]

    def substitute(self, replacements: Mapping[AffineExpr, AffineExpr | int]) -> AffineExpr:
        """Replace subexpressions, all at once."""
        if not isinstance(replacements, Mapping) or not all(
            isinstance(old, AffineExpr) for old in replacements
        ):
            raise InvalidArgumentError(f"expected a dict keyed by expressions: {replacements!r}")
        new = {old: as_expr(value) for old, value in replacements.items()}
        return self.fold(
            lambda node: new.get(node, node),
            lambda node, lhs, rhs: new[node] if node in new else combine(type(node), lhs, rhs),
        )

    def evaluate(self, dims: Sequence[int] = (), symbols: Sequence[int] = ()) -> int:
        """The value at a point."""
        dims, symbols = in_order(dims, "dims"), in_order(symbols, "symbols")

        def leaf(node: AffineExpr) -> int:
            match node:
                case Constant(value):
                    return value
                case Dim(position) if position < len(dims):
                    return integer(dims[position], "a dim")
                case Symbol(position) if position < len(symbols):
                    return integer(symbols[position], "a symbol")
            raise InvalidArgumentError(f"no value is given for {node}")

        return self.fold(leaf, lambda node, lhs, rhs: node.apply(lhs, rhs))

    def simplify(self, context: Context | None = None) -> AffineExpr:
        """An expression with the same values, at the points of `context` if one is given.

        >>> ((dim(0) * 4 + symbol(0)) % 4).simplify()
        s0 mod 4
        """
        return simplified(self, context)

    def largest_known_divisor(self) -> int:
        """The largest integer that is proved to divide every value; 0 if every value is 0."""
        return known_divisor(self)

    def is_multiple_of(self, factor: AffineExpr | int) -> bool:
        """Whether every value is proved a multiple of an integer, or of a positive symbol."""
        return known_multiple(self, factor)

    def __str__(self) -> str:
        return full_text(self)

    def __repr__(self) -> str:
        return short_text(self)

    def __reduce__(self) -> tuple[Any, ...]:
        return from_table, (to_table(self.walk()),)


class Constant(IntegerLike, AffineExpr):
    """An integer of any size. It equals that integer, and hashes and orders as it does."""

    __slots__ = ("value",)
    __match_args__ = ("value",)
    value: int

    def __new__(cls, value: int) -> Self:
        value = integer(value, "a constant")
        return cls._intern(value, value)

    @classmethod
    def _traits(cls, *fields: int) -> _Traits:
        return (2, 0, *fields), True, True, 1, 0


class Variable(AffineExpr):
    """A dim or a symbol."""

    __slots__ = ("position",)
    __match_args__ = ("position",)
    position: int

    def __new__(cls, position: int) -> Self:
        position = integer(position, "a position")
        if position < 0:
            raise InvalidArgumentError(f"a position cannot be negative: {position}")
        return cls._intern((cls, position), position)

    @classmethod
    def _traits(cls, *fields: int) -> _Traits:
        return (int(cls is Symbol), 0, *fields), cls is Symbol, True, 1, 0


class Dim(Variable):
    """`d0`, `d1`, ...: a coordinate, such as a loop index."""

    __slots__ = ()


class Symbol(Variable):
    """`s0`, `s1`, ...: a value that is fixed but not known, such as a size."""

    __slots__ = ()


class Binary(AffineExpr):
    """An operation on two expressions."""

    __slots__ = ("lhs", "rhs")
    __match_args__ = ("lhs", "rhs")
    lhs: AffineExpr
    rhs: AffineExpr
    keyword: ClassVar[str]

    def __new__(cls, lhs: AffineExpr | int, rhs: AffineExpr | int) -> Self:
        lhs, rhs = as_expr(lhs), as_expr(rhs)
        # A node keeps its operands alive, so no others can take their ids while it is interned.
        return cls._intern((cls, id(lhs), id(rhs)), lhs, rhs)

    @classmethod
    def _traits(cls, *fields: AffineExpr) -> _Traits:
        lhs, rhs = fields
        cls._check(lhs, rhs)
        height = 1 + max(lhs.order[1], rhs.order[1])
        # Python hashes -1 as it does -2, so the last item tells them apart.
        digest = hash((*cls.keyword.encode(), lhs.order, rhs.order, rhs.order[2] == -1))
        linear = cls is Add or type(rhs) is Constant or (cls is Mul and type(lhs) is Constant)
        return (
            (3, height, lhs.order[2], digest),
            lhs.is_symbolic_or_constant and rhs.is_symbolic_or_constant,
            linear and lhs.is_pure_affine and rhs.is_pure_affine,
            lhs._size + rhs._size + 1,
            lhs._divisions + rhs._divisions + issubclass(cls, Division),
        )

    @classmethod
    def _check(cls, lhs: AffineExpr, rhs: AffineExpr) -> None:
        """Refuse operands that are not affine or semi-affine."""

    @classmethod
    def apply(cls, lhs: int, rhs: int) -> int:
        """The operation on integers."""
        raise NotImplementedError


class Add(Binary):
    """A sum. As in MLIR, `a - b` is `a + b * -1`."""

    __slots__ = ()
    keyword = "+"

    @classmethod
    def apply(cls, lhs: int, rhs: int) -> int:
        return lhs + rhs


class Mul(Binary):
    """A product in which at least one factor uses no dim."""

    __slots__ = ()
    keyword = "*"

    @classmethod
    def _check(cls, lhs: AffineExpr, rhs: AffineExpr) -> None:
        if not (lhs.is_symbolic_or_constant or rhs.is_symbolic_or_constant):
            raise InvalidArgumentError("a product of two dims is not affine")

    @classmethod
    def apply(cls, lhs: int, rhs: int) -> int:
        return lhs * rhs


class Division(Binary):
    """An operation whose right operand is a positive divisor that uses no dim."""

    __slots__ = ()

    @classmethod
    def _check(cls, lhs: AffineExpr, rhs: AffineExpr) -> None:
        if not rhs.is_symbolic_or_constant:
            raise InvalidArgumentError(f"{cls.keyword} by a dim is not affine")
        if isinstance(rhs, Constant):
            cls._positive(rhs.value)

    @classmethod
    def _positive(cls, divisor: int) -> int:
        if divisor <= 0:
            raise InvalidArgumentError(f"{cls.keyword} needs a positive divisor, not {divisor}")
        return divisor


class FloorDiv(Division):
    """A quotient rounded down."""

    __slots__ = ()
    keyword = "floordiv"

    @classmethod
    def apply(cls, lhs: int, rhs: int) -> int:
        return lhs // cls._positive(rhs)


class CeilDiv(Division):
    """A quotient rounded up."""

    __slots__ = ()
    keyword = "ceildiv"

    @classmethod
    def apply(cls, lhs: int, rhs: int) -> int:
        return -(-lhs // cls._positive(rhs))


class Mod(Division):
    """A remainder, never negative."""

    __slots__ = ()
    keyword = "mod"

    @classmethod
    def apply(cls, lhs: int, rhs: int) -> int:
        return lhs % cls._positive(rhs)


def combine(kind: type[Binary], lhs: AffineExpr, rhs: AffineExpr) -> AffineExpr:
    """The node `kind(lhs, rhs)`, with constants folded and a constant factor on the right."""
    if isinstance(lhs, Constant):
        if isinstance(rhs, Constant):
            return Constant(kind.apply(lhs.value, rhs.value))
        if kind is Mul:
            lhs, rhs = rhs, lhs
    if kind is Mul and isinstance(rhs, Constant):
        if isinstance(lhs, Mul) and isinstance(lhs.rhs, Constant):
            rhs = Constant(lhs.rhs.value * rhs.value)
            lhs = lhs.lhs
        if rhs.value == 1:
            return lhs
    return kind(lhs, rhs)


def as_expr(value: AffineExpr | int) -> AffineExpr:
    return value if isinstance(value, AffineExpr) else Constant(value)


def dim(position: int) -> AffineExpr:
    """Make the dim `d<position>`. Dims stand for loop indices.

    Args:
        position: Which dim, from 0.

    Raises:
        InvalidArgumentError: The position is negative, or not an integer.

    Examples:
        >>> import polyana as pa
        >>> 2 * pa.dim(0) + pa.dim(1)
        d0 * 2 + d1
    """
    return Dim(position)


def symbol(position: int) -> AffineExpr:
    """Make the symbol `s<position>`. Symbols stand for sizes, which no loop changes.

    Args:
        position: Which symbol, from 0.

    Raises:
        InvalidArgumentError: The position is negative, or not an integer.

    Examples:
        >>> import polyana as pa
        >>> pa.symbol(0) - 1
        s0 - 1
    """
    return Symbol(position)


def constant(value: int) -> AffineExpr:
    """Make an expression of an integer.

    Args:
        value: An integer of any size.

    Raises:
        InvalidArgumentError: The value is not an integer.

    Examples:
        >>> import polyana as pa
        >>> pa.constant(7) // 2
        3
    """
    return Constant(value)
