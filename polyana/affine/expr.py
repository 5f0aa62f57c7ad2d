"""Affine expressions: immutable trees over dims, symbols and integers.

Nodes are interned, so equal structure is the same object. Equality and hashing then take
constant time at any depth, and every traversal is a loop over `walk`, never a recursion.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping, Sequence
from threading import RLock
from typing import Any, ClassVar, Self, TypeVar
from weakref import WeakValueDictionary

from polyana.errors import InvalidArgumentError

T = TypeVar("T")

_interned: WeakValueDictionary[tuple[Any, ...], Any] = WeakValueDictionary()
_interning = RLock()


def integer(value: Any, what: str = "a value") -> int:
    """`value` as a Python integer, so that NumPy's cannot overflow later."""
    try:
        return int(operator.index(value))
    except TypeError:
        raise InvalidArgumentError(f"{what} must be an integer, not {value!r}") from None


class AffineExpr:
    """An expression over dims and symbols. Build one with `dim`, `symbol` and operators."""

    __slots__ = ("__weakref__", "is_symbolic_or_constant", "order")
    __match_args__: ClassVar[tuple[str, ...]] = ()

    is_symbolic_or_constant: bool
    """Whether it uses no dim."""
    order: tuple[int, ...]
    """A sort key that is the same in every process: dims, symbols, then the rest by height."""

    @classmethod
    def _intern(cls, fields: tuple[Any, ...], order: tuple[int, ...], symbolic: bool) -> Self:
        key = (cls, *fields)
        with _interning:
            node: Self | None = _interned.get(key)
            if node is None:
                node = _interned[key] = object.__new__(cls)
                names = (*cls.__match_args__, "order", "is_symbolic_or_constant")
                for name, value in zip(names, (*fields, order, symbolic)):
                    object.__setattr__(node, name, value)
        return node

    def __setattr__(self, name: str, value: object) -> None:
        raise AttributeError("affine expressions are immutable")

    def __add__(self, other: AffineExpr | int) -> AffineExpr:
        return combine(Add, self, as_expr(other))

    def __radd__(self, other: int) -> AffineExpr:
        return combine(Add, as_expr(other), self)

    def __sub__(self, other: AffineExpr | int) -> AffineExpr:
        return self + -as_expr(other)

    def __rsub__(self, other: int) -> AffineExpr:
        return as_expr(other) - self

    def __neg__(self) -> AffineExpr:
        return self * -1

    def __mul__(self, other: AffineExpr | int) -> AffineExpr:
        return combine(Mul, self, as_expr(other))

    __rmul__ = __mul__

    def floordiv(self, other: AffineExpr | int) -> AffineExpr:
        """The quotient rounded down; the same as `//`."""
        return combine(FloorDiv, self, as_expr(other))

    __floordiv__ = floordiv

    def ceildiv(self, other: AffineExpr | int) -> AffineExpr:
        """The quotient rounded up."""
        return combine(CeilDiv, self, as_expr(other))

    def __mod__(self, other: AffineExpr | int) -> AffineExpr:
        return combine(Mod, self, as_expr(other))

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
        new = {old: as_expr(value) for old, value in replacements.items()}
        return self.fold(
            lambda node: new.get(node, node),
            lambda node, lhs, rhs: new[node] if node in new else combine(type(node), lhs, rhs),
        )

    def evaluate(self, dims: Sequence[int] = (), symbols: Sequence[int] = ()) -> int:
        """The value at a point."""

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

    def __str__(self) -> str:
        from polyana.affine.printer import print_expr

        return print_expr(self)

    __repr__ = __str__

    def __reduce__(self) -> tuple[Any, ...]:
        # A flat table of nodes, because pickle recurses once per level of nesting.
        rows: dict[AffineExpr, int] = {}
        table = []
        for node in self.walk():
            fields = [getattr(node, name) for name in node.__match_args__]
            table.append((type(node), [rows.get(field, field) for field in fields]))
            rows[node] = len(rows)
        return _from_table, (table,)


def _from_table(table: list[tuple[Any, list[int]]]) -> AffineExpr:
    nodes: list[AffineExpr] = []
    for kind, fields in table:
        nodes.append(kind(*([nodes[i] for i in fields] if issubclass(kind, Binary) else fields)))
    return nodes[-1]


class Constant(AffineExpr):
    """An integer of any size."""

    __slots__ = ("value",)
    __match_args__ = ("value",)
    value: int

    def __new__(cls, value: int) -> Self:
        value = integer(value, "a constant")
        return cls._intern((value,), (2, 0, value), True)


class Variable(AffineExpr):
    """A dim or a symbol."""

    __slots__ = ("position",)
    __match_args__ = ("position",)
    position: int

    def __new__(cls, position: int) -> Self:
        position = integer(position, "a position")
        if position < 0:
            raise InvalidArgumentError(f"a position cannot be negative: {position}")
        symbolic = cls is Symbol
        return cls._intern((position,), (int(symbolic), 0, position), symbolic)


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
        cls._check(lhs, rhs)
        height = 1 + max(lhs.order[1], rhs.order[1])
        # Python hashes -1 as it does -2, so the last item tells them apart.
        digest = hash((*cls.keyword.encode(), lhs.order, rhs.order, rhs.order[2] == -1))
        order = (3, height, lhs.order[2], digest)
        symbolic = lhs.is_symbolic_or_constant and rhs.is_symbolic_or_constant
        return cls._intern((lhs, rhs), order, symbolic)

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
    """The dim `d<position>`."""
    return Dim(position)


def symbol(position: int) -> AffineExpr:
    """The symbol `s<position>`."""
    return Symbol(position)


def constant(value: int) -> AffineExpr:
    """An integer as an expression."""
    return Constant(value)
