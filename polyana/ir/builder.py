"""`Builder`: a program written with Python's operators and `with` blocks."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from typing import Any

from polyana.errors import InvalidArgumentError
from polyana.ir.expressions import (
    COMPARISONS,
    LOGIC,
    Arithmetic,
    Cast,
    Expr,
    Index,
    Literal,
    Op,
    Parameter,
    Ref,
    as_expression,
)
from polyana.ir.nodes import Array, Body, If, Loop, Node, Program, Statement
from polyana.ir.traversal import rewrite
from polyana.ir.types import dtype_name
from polyana.ir.validation import canonical


def _binary(name: str) -> Callable[[Value, Any], Any]:
    return lambda value, other: value._applied(name, (value, other))


def _reflected(name: str) -> Callable[[Value, Any], Any]:
    return lambda value, other: value._applied(name, (other, value))


@dataclass(frozen=True, eq=False, repr=False)
class Value(Arithmetic):
    """An expression under construction. Unlike the IR's own, it compares by building a test."""

    expr: Expr
    _holds_booleans: bool = False

    __lt__, __le__, __gt__, __ge__ = map(_binary, ("<", "<=", ">", ">="))
    __eq__, __ne__ = _binary("=="), _binary("!=")
    __pow__, __lshift__, __rshift__ = map(_binary, ("pow", "<<", ">>"))
    __rpow__, __rlshift__, __rrshift__ = map(_reflected, ("pow", "<<", ">>"))

    def _applied(self, name: str, operands: Iterable[Any]) -> Value:
        return Value(Op(name, tuple(map(_plain, operands))))

    def __pos__(self) -> Value:
        return self

    def __abs__(self) -> Value:
        return self._applied("abs", [self])

    def __and__(self, other: Any) -> Value:
        return self._logical("and", "&", other)

    def __or__(self, other: Any) -> Value:
        return self._logical("or", "|", other)

    def __xor__(self, other: Any) -> Value:
        return self._logical("!=", "^", other)

    def __invert__(self) -> Value:
        return self._logical("not", "~")

    __rand__, __ror__, __rxor__ = __and__, __or__, __xor__

    def _logical(self, on_tests: str, on_integers: str, *others: Any) -> Value:
        """`&`, `|`, `^` and `~` join tests, as in NumPy."""
        operands = (self, *others)
        return self._applied(on_tests if all(map(_is_test, operands)) else on_integers, operands)

    def __getitem__(self, subscripts: Any) -> Value:
        if not isinstance(self.expr, Ref):
            raise InvalidArgumentError(f"{self} is not an array")
        more = subscripts if isinstance(subscripts, tuple) else (subscripts,)
        return replace(self, expr=Ref(self.expr.array, (*self.expr.subscripts, *map(_plain, more))))

    def __setitem__(self, subscripts: Any, value: Any) -> None:
        raise InvalidArgumentError(f"to store in {self[subscripts]}, call assign(target, value)")

    __iter__ = None  # or Python would index it for ever

    def __bool__(self) -> bool:
        raise InvalidArgumentError(
            f"{self} has no truth value while the program is built; use when() for a condition, "
            '& and | between tests, and op("min", ...) or op("max", ...) for min and max'
        )

    def __repr__(self) -> str:
        return repr(self.expr)


def _is_test(x: Any) -> bool:
    match _plain(x):
        case Literal(bool()) | Cast("bool"):
            return True
        case Op(name):
            return name in COMPARISONS | LOGIC
    return isinstance(x, Value) and x._holds_booleans


def _plain(x: Any) -> Expr:
    """A value, a number, or an expression of the IR that may hold both."""
    return rewrite(x, lambda part: as_expression(part.expr if isinstance(part, Value) else part))  # type: ignore[no-any-return]


class Builder:
    """Writes a program a statement at a time. Its arguments come in the order of declaration.

    Indices, parameters and cells take Python's operators; `//` and `%` round down.

    >>> b = Builder("sweep")
    >>> n = b.parameter("N")
    >>> a = b.array("A", (n, n), "float64")
    >>> with b.loop("i", 1, n) as i, b.loop("j", 0, n) as j, b.when(j <= i):
    ...     b.assign(a[i, j], a[i - 1, j] + 1)
    >>> [(loop.name, loop.parallel) for loop in b.kernel().loops]
    [('i', False), ('j', True)]
    """

    def __init__(self, name: str = "kernel") -> None:
        self._program = Program(name, (), (), ())
        self._open: list[list[Node]] = [[]]
        self._private: list[list[str]] = []

    def parameter(self, name: str) -> Value:
        """Declare an integer argument that sizes and bounds may use."""
        self._add(parameters=name, arguments=name)
        return Value(Parameter(name))

    def array(self, name: str, shape: Iterable[Any] = (), dtype: Any = "float64") -> Value:
        """Declare an argument. An extent is None if unknown, and a scalar has the shape `()`."""
        self._add(arrays=_declared(name, shape, dtype), arguments=name)
        return Value(Ref(name), dtype_name(dtype) == "bool")

    def local(self, name: str, shape: Iterable[Any] = (), dtype: Any = "float64") -> Value:
        """Declare a variable that the caller does not see. Each iteration has its own."""
        self._add(arrays=replace(_declared(name, shape, dtype), storage="local"))
        if self._private:
            self._private[-1].append(name)
        return Value(Ref(name), dtype_name(dtype) == "bool")

    def assume(self, condition: Any) -> None:
        """State an affine condition on the parameters."""
        self._add(assumptions=_plain(condition))

    def assign(self, target: Any, value: Any) -> None:
        """Add the statement `target = value`."""
        self._open[-1].append(Statement((_plain(target),), (_plain(value),)))  # type: ignore[arg-type]

    def returns(self, *values: Any) -> None:
        """Give the kernel results, which are evaluated after its body."""
        self._program = replace(self._program, returns=tuple(map(_plain, values)))

    def op(self, name: str, *operands: Any) -> Value:
        """An operation that has no operator, such as "min", "sqrt" or "select"."""
        return Value(Op(name, tuple(map(_plain, operands))))

    def cast(self, dtype: Any, value: Any) -> Value:
        """The value converted as C converts it."""
        return Value(Cast(dtype_name(dtype), _plain(value)))

    @contextmanager
    def loop(self, index: str, start: Any, stop: Any = None, step: Any = 1) -> Iterator[Value]:
        """A loop whose bounds are given as those of `range` are. The block gets its index."""
        start, stop = (0, start) if stop is None else (start, stop)
        step = _plain(step)
        private: list[str] = []
        self._private.append(private)
        try:
            with self._block(
                lambda body: Loop(
                    index, _plain(start), _plain(stop), step, body, private=tuple(private)
                )
            ):
                yield Value(Index(index))
        finally:
            self._private.pop()

    @contextmanager
    def when(self, condition: Any) -> Iterator[None]:
        """A block that runs where the condition holds."""
        with self._block(lambda body: If(_plain(condition), body)):
            yield

    @contextmanager
    def otherwise(self) -> Iterator[None]:
        """A block that runs where the condition of the `when` just before it fails."""
        nodes = self._open[-1]
        if not nodes or not isinstance(test := nodes[-1], If) or test.orelse:
            raise InvalidArgumentError("otherwise() must come straight after a when()")
        with self._block(lambda body: replace(test, orelse=body)):
            yield
        del nodes[-2]

    def program(self) -> Program:
        """The program so far. An `InvalidProgramError` names a node that is at fault."""
        if self._open[1:]:
            raise InvalidArgumentError("a loop or a condition is still open; leave its block first")
        return canonical(replace(self._program, body=tuple(self._open[0])))

    def kernel(self) -> Any:
        """`Kernel.from_program` of the program so far."""
        # A convenience that reaches above this layer, so it goes through the public name.
        return import_module("polyana").Kernel.from_program(self.program())

    def _add(self, **entries: Any) -> None:
        grown: Any = {key: (*getattr(self._program, key), x) for key, x in entries.items()}
        self._program = replace(self._program, **grown)

    @contextmanager
    def _block(self, close: Callable[[Body], Node]) -> Iterator[None]:
        body: list[Node] = []
        self._open.append(body)
        try:
            yield
        finally:
            self._open.pop()
        self._open[-1].append(close(tuple(body)))


def _declared(name: str, shape: Any, dtype: Any) -> Array:
    extents = shape if isinstance(shape, tuple | list) else (shape,)
    return Array(
        name, tuple(None if x is None else _plain(x) for x in extents), dtype_name(dtype, name)
    )
