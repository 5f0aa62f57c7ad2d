"""Reads Python expressions."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

from polyana.ir.expressions import Expr, Expression, Literal, Ref, op
from polyana.ir.nodes import written_arrays
from polyana.ir.uses import arrays_in
from polyana.passes.folding import constant, has_call
from polyana.readers.python import calls, ranks
from polyana.readers.python.allocations import grids
from polyana.readers.python.arranging import transpose
from polyana.readers.python.builder import Builder, varies
from polyana.readers.python.elementwise import CONSTANTS, operation
from polyana.readers.python.inputs import Given
from polyana.readers.python.products import matmul
from polyana.readers.python.scopes import Scope, function_of
from polyana.readers.python.shapes import agree
from polyana.readers.python.stores import elementwise, scalar, settled, strong_type, tensor
from polyana.readers.python.surroundings import Data, Helper
from polyana.readers.python.values import (
    DataType,
    Library,
    List,
    Masked,
    Tensor,
    Value,
    bases_of,
    either,
)
from polyana.readers.python.views import array_of, integer, plain_cell, small_integer, subscripted

OPERATORS: dict[type, str] = {
    **{ast.Add: "+", ast.Sub: "-", ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "floordiv"},
    **{ast.Mod: "mod", ast.Pow: "pow", ast.LShift: "<<", ast.RShift: ">>", ast.BitAnd: "&"},
    **{ast.BitOr: "|", ast.BitXor: "^", ast.USub: "neg", ast.Invert: "~", ast.Lt: "<"},
    **{ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="},
}
_CONSTRUCTS: dict[type, tuple[str, str]] = {
    ast.Dict: ("a dictionary", "use a variable for each entry"),
    ast.NamedExpr: (":= inside an expression", "make it a statement of its own"),
    ast.Constant: ("a constant that is not a real number", "use an int or a float"),
}
_LIBRARIES = ("builtins", "math", "numpy", "numba", "sys", "itertools")


class Expressions:
    """`scopes` holds the kernel's own scope, and then those of the calls being inlined.

    The methods that are not implemented here are those of the classes that extend this one.
    """

    def __init__(self, builder: Builder, scope: Scope) -> None:
        self.b, self.scopes = builder, [scope]
        self.outer: dict[str, Value] = {}
        self.named: dict[int, str] = {}
        """The name that is given to a call's result, by the identity of the call."""

    @property
    def scope(self) -> Scope:
        return self.scopes[-1]

    def decision(self, node: ast.UnaryOp | ast.Compare | ast.BoolOp | ast.IfExp) -> Value:
        raise NotImplementedError

    def call(self, node: ast.Call) -> Value:
        raise NotImplementedError

    def comprehension(self, node: ast.ListComp | ast.GeneratorExp) -> Value:
        raise NotImplementedError

    def value(self, node: ast.expr) -> Value:
        if type(node) is ast.Name:
            found = self.scopes[-1].values.get(node.id)
            if isinstance(found, Expression) or (type(found) is Tensor and found.shape):
                return found
        b, outer = self.b, self.b.node
        b.node = node
        found = self._value(node)
        if isinstance(found, Tensor) and not found.rank and not found.costly:
            found = found.element
        b.node = outer
        return found

    def number(self, node: ast.expr) -> Expr:
        value = self.value(node)
        ranks.note(self.b, value)
        return scalar(self.b, value)

    def _value(self, node: ast.expr) -> Value:
        b = self.b
        # The common kinds come first, and as tests that are quicker than patterns.
        if type(node) is ast.Subscript:
            return self.item(*self.operands((node.value, node.slice)))
        if type(node) is ast.Tuple:
            return tuple(self.operands(node.elts))
        if type(node) is ast.BinOp:
            return self.binary(node.op, *self.operands((node.left, node.right)))
        if type(node) is ast.Call:
            return self.call(node)
        if type(node) is ast.Constant:
            number = node.value
            if type(number) is float or (type(number) is int and abs(number) < 2**128):
                return Literal(number)
        match node:
            case ast.Constant(bool(truth)):
                return Literal(int(truth), "bool")
            case ast.Constant(given) if given is None or given is ... or isinstance(given, str):
                return given
            case ast.Name(name):
                return self.named_value(name)
            case ast.Attribute(owner, name):
                return self._attribute(self.value(owner), name)
            case ast.List(items):
                return List(self.operands(items))
            case ast.Slice(lower, upper, step):
                return slice(
                    *self.operands([x or ast.Constant(None) for x in (lower, upper, step)])
                )
            case ast.UnaryOp(ast.UAdd(), operand):
                return elementwise(b, lambda x: x, self.value(operand))
            case ast.UnaryOp(ast.Not()) | ast.Compare() | ast.BoolOp() | ast.IfExp():
                return self.decision(node)
            case ast.UnaryOp(operator, operand):
                name = OPERATORS[type(operator)]
                return elementwise(b, partial(operation, b, name), self.value(operand))
            case ast.ListComp() | ast.GeneratorExp():
                return self.comprehension(node)
            case ast.JoinedStr():
                return tuple(
                    self.operands(
                        [x.value for x in ast.walk(node) if isinstance(x, ast.FormattedValue)]
                    )
                )
            case ast.Lambda():
                return Helper(function_of(node), self.scope.around, self.scope)
        if isinstance(node, ast.Constant) and isinstance(node.value, complex):
            raise b.error("complex numbers", "keep the real and imaginary parts in two arrays")
        default = "this kind of expression", "use numbers, arrays and operators"
        raise b.error(*_CONSTRUCTS.get(type(node), default))

    def operands(self, nodes: Sequence[ast.expr]) -> list[Value]:
        """The values in order. One that a later call would change is computed before that call."""
        values: list[Value] = []
        body = self.b.body
        for node in nodes:
            start, starred = len(body), type(node) is ast.Starred
            new = self.value(node.value if type(node) is ast.Starred else node)
            if len(body) > start:
                self._settle(values, start)
            if not starred:
                values.append(new)
            elif isinstance(new, tuple):
                values += new
            else:
                raise self.b.error("* before something other than a tuple")
        return values

    def after(self, values: list[Value], read: Callable[[], Value]) -> Value:
        """`read()`, which Python evaluates when it has `values` already."""
        start = len(self.b.body)
        new = read()
        if len(self.b.body) > start:
            self._settle(values, start)
        return new

    def _settle(self, values: list[Value], start: int) -> None:
        """Compute the values that the nodes from `start` on would change, before those nodes."""
        b = self.b
        if values:
            later = b.body[start:]
            written = written_arrays(tuple(later))
            del b.body[start:]
            values[:] = [settled(b, x) if self._needs(x, written) else x for x in values]
            b.body += later

    def _needs(self, value: Value, names: set[str]) -> bool:
        """Whether it is yet to be computed, from these variables."""
        if isinstance(value, tuple):
            return any(self._needs(x, names) for x in value)
        if isinstance(value, Masked):
            return self._needs((value.tensor.computed(), value.mask.computed()), names)
        if isinstance(value, Tensor):
            return not value.view and self._needs(value.element, names)
        if not isinstance(value, Expr):
            return False
        parts = [self.b.reductions[x] for x in arrays_in(value) if x in self.b.reductions]
        read = arrays_in(value, *(y for x in parts for y in (*x.updates, x.guard) if y))
        return has_call(value) or not read.isdisjoint(names)

    def binary(self, operator: ast.operator, left: Value, right: Value) -> Value:
        b = self.b
        if isinstance(operator, ast.MatMult):
            return matmul(b, left, right)
        name = OPERATORS[type(operator)]
        if isinstance(left, Expression) and isinstance(right, Expression):
            return operation(b, name, left, right)  # type: ignore[arg-type]
        if name == "+" and isinstance(left, tuple) and isinstance(right, tuple):
            return type(left)(left + right)
        for items, times in ((left, right), (right, left)):
            if name == "*" and isinstance(items, tuple) and isinstance(times, Expr):
                count = small_integer(b, times, "the number of repeats of a list")
                b.check_unrolling(count * len(items))
                return type(items)(items * count)
        if name == "mod" and isinstance(left, str):
            return right  # text for an unknown call, which sees these values
        return elementwise(b, partial(operation, b, name), left, right)

    def item(self, owner: Value, index: Value) -> Value:
        b = self.b
        if cell := plain_cell(b, owner, index):
            return cell
        if isinstance(owner, Library) and owner.name in ("numpy.mgrid", "numpy.ogrid"):
            return grids(b, index, owner.name == "numpy.mgrid")
        if isinstance(owner, tuple) and isinstance(index, slice):
            parts = index.start, index.stop, index.step
            part = slice(*(x and small_integer(b, x, "a bound of this slice") for x in parts))
            return type(owner)(owner[part])
        at = constant(index) if isinstance(index, Expr) else None
        if isinstance(owner, tuple) and at is None and bases_of(owner):
            return self._one_of(owner, b.steadied(integer(b, index, "a subscript"), "at"))
        if not isinstance(owner, tuple) or at is None:
            return subscripted(b, tensor(b, owner) if isinstance(owner, tuple) else owner, index)
        for array, _ in filter(None, [b.shapes.get(id(owner))]):
            ranks.need(b, array, max(at + 1, -at), f"this array has no axis {at}")
            ranks.note(b, array, ranks.LIKELY)
        if not -len(owner) <= at < len(owner):
            raise b.error(f"this tuple has no item {at}")
        b.measure(owner[at])
        return owner[at]

    def _one_of(self, arrays: tuple[Value, ...], at: Expr) -> Value:
        """`(A, B)[t % 2]` is that array itself."""
        *options, found = settled(self.b, arrays)
        position = self.b.facts.simplified(
            op("select", op("<", at, 0), op("+", at, len(arrays)), at)
        )
        for number, option in reversed(list(enumerate(options))):
            found = self.merged(op("==", position, number), option, found)
        return found

    def named_value(self, name: str) -> Value:
        b, scope = self.b, self.scope
        while scope.parent and name not in scope.own and name not in scope.values:
            scope = scope.parent
        if name in scope.values:
            return scope.values[name]
        if name in scope.own:
            return self.variable(name, scope)
        binding = Data.OUTER if name in scope.shared else scope.around.binding(name)
        if binding is None:
            raise b.error(
                f"'{name}' is not defined", "make it an argument, or define it before the function"
            )
        if isinstance(binding, str):
            return (
                CONSTANTS.get(binding, Library(binding))
                if _is_library(binding)
                else self.input(name)
            )
        if isinstance(binding, Given):
            b.findings.given.setdefault(name, binding)
        return self.input(name) if isinstance(binding, Data | Given) else binding

    def input(self, name: str) -> Value:
        """A variable from outside the function."""
        if name not in self.outer:
            self.outer[name] = self.b.new_input(name, "outer")
            if isinstance(self.outer[name], Ref) and any(name in x.shared for x in self.scopes):
                self.b.sources.pop(self.outer[name].array, None)  # it may change
        return self.outer[name]

    def variable(self, name: str, scope: Scope) -> Ref:
        """The scalar that holds a name. It belongs to the whole of one call."""
        if name not in scope.variables:
            own = scope is self.scopes[0] or name not in self.b.reserved
            scope.variables[name] = self.b.new_scalar(name, scope.depth, own)
        return scope.variables[name]

    def _attribute(self, owner: Value, name: str) -> Value:
        b = self.b
        if isinstance(owner, Library):
            return CONSTANTS.get(f"{owner.name}.{name}", Library(f"{owner.name}.{name}"))
        if isinstance(owner, dict) and name in owner:
            return owner[name]
        if isinstance(owner, DataType) and name == "type":
            return owner
        if isinstance(owner, Tensor | Masked | Expr):
            if name in ("shape", "size", "ndim"):
                return calls.FUNCTIONS[f"numpy.{name}"](b, owner)
            if name == "dtype":
                return DataType(strong_type(b, array_of(b, owner, demanding=False)))
            if name == "T":
                return transpose(b, owner)
            if name in calls.METHODS.split():
                return Library(f"numpy.{name}", owner)
            if name in calls.OWN_METHODS:
                return Library(f"numpy.ndarray.{name}", owner)
        raise b.error(f"the attribute '{name}'", "pass its value as an argument")

    def merged(self, test: Expr, first: Value, second: Value) -> Value:
        """One of two values, as a test decides."""
        if isinstance(first, Expr) and isinstance(second, Expr):
            return op("select", test, first, second)
        if isinstance(first, tuple) and isinstance(second, tuple) and len(first) == len(second):
            return type(first)(map(partial(self.merged, test), first, second))
        if isinstance(first, Tensor) or isinstance(second, Tensor):
            rank = max(map(ranks.rank_of, (first, second)))
            for value in (first, second):
                ranks.need(self.b, value, rank, "a choice between values of different dimensions")
            if varies(test):  # a shape is made of parameters
                shape = tuple(agree(self.b, *pair) for pair in zip(first.shape, second.shape))
                first, second = replace(first, shape=shape), replace(second, shape=shape)
            return either(test, first, second)
        if first == second:
            return first
        raise self.b.error("a choice between values of different kinds")


def _is_library(name: str) -> bool:
    """Something imported by name from the user's own modules is data, as a global is."""
    package, _, member = name.partition(".")
    return not member or package in _LIBRARIES
