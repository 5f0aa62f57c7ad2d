"""Translates Python expressions."""

from __future__ import annotations

import ast
from functools import partial, reduce

from polyana.errors import SourceError
from polyana.ir.expressions import COMPARISONS, LOGIC, Expr, Index, Literal, Op, Ref, op
from polyana.ir.nodes import Array
from polyana.ir.traversal import rewrite_values
from polyana.passes.folding import constant, folded, has_call
from polyana.passes.temporaries import is_small
from polyana.readers.python.calls import CONSTANTS, translate_call
from polyana.readers.python.surroundings import Data
from polyana.readers.python.variables import Variables, subscripted

_OPERATORS: dict[type, str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
    ast.Pow: "pow",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.USub: "neg",
    ast.Invert: "~",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Eq: "==",
    ast.NotEq: "!=",
}
ONE_CELL = "write a loop that takes one cell at a time"
_CONSTRUCTS: dict[type, tuple[str, str]] = {
    ast.Slice: ("a slice", ONE_CELL),
    ast.ListComp: ("a comprehension", ONE_CELL),
    ast.GeneratorExp: ("a generator", ONE_CELL),
    ast.List: ("a list", "create an array with np.zeros"),
    ast.Tuple: ("a tuple", "use a variable for each part"),
    ast.NamedExpr: (":= inside an expression", "make it a statement of its own"),
    ast.Attribute: ("an attribute", "pass its value as an argument"),
    ast.Compare: ("a test with is or in", "compare numbers with ==, < or >"),
    ast.Constant: ("a constant that is not a real number", "use an int or a float"),
}


class Expressions:
    """`known` holds the indices in scope, and the locals that never differ from a constant."""

    def __init__(self, variables: Variables) -> None:
        self.variables, self.error = variables, variables.around.error
        self.known: dict[str, Expr] = {}
        self.definitions: dict[str, Expr] = {}
        """The values of the locals that are assigned just once, outside every block."""
        self.expired: set[str] = set()
        """The arrays that were created in a block that has ended."""

    def value(self, node: ast.expr) -> Expr:
        match node:
            case ast.Constant(bool(truth)):
                return Literal(int(truth), "bool")
            case ast.Constant(int(number)) if abs(number) < 2**128:
                return Literal(int(number))
            case ast.Constant(float(number)):
                return Literal(number)
            case ast.Name() | ast.Attribute() if self.variables.qualified(node) in CONSTANTS:
                return Literal(CONSTANTS[str(self.variables.qualified(node))])
            case ast.Name():
                return self._named(node)
            case ast.Subscript(ast.Attribute(owner, "shape"), position):
                return self.extent(owner, constant(self.value(position)))
            case ast.Attribute(owner, "size"):
                return reduce(partial(folded, "*"), self.shape(owner))
            case ast.Subscript():
                return self.cell(node)
            case ast.BinOp(left, operator, right):
                return self.binary(operator, self.value(left), self.value(right), node)
            case ast.UnaryOp(ast.UAdd(), operand):
                return self.value(operand)
            case ast.UnaryOp(ast.Not(), operand):
                return op("not", self.condition(operand))
            case ast.UnaryOp(operator, operand):
                return folded(_OPERATORS[type(operator)], self.value(operand))
            case ast.Compare(_, operators) if all(type(x) in _OPERATORS for x in operators):
                return self._comparison(node)
            case ast.Compare(
                left,
                [ast.In() | ast.NotIn() as test],
                [ast.Tuple([_, *_] as items) | ast.List([_, *_] as items)],
            ):
                value = self.repeatable(left)
                found = _balanced("or", [op("==", value, self.repeatable(x)) for x in items])
                return found if isinstance(test, ast.In) else op("not", found)
            case ast.BoolOp():
                return self._deciding_operand(node)
            case ast.IfExp(test, then, otherwise):
                return op("select", self.condition(test), self.value(then), self.value(otherwise))
            case ast.Call():
                return translate_call(self, node)
        raise self._refusal(node)

    def condition(self, node: ast.expr) -> Expr:
        """An expression of which only the truth matters."""
        if isinstance(node, ast.BoolOp):
            return _balanced(type(node.op).__name__.lower(), [*map(self.condition, node.values)])
        return self.value(node)

    def repeatable(self, node: ast.expr) -> Expr:
        """A value that Python computes once, and that the IR needs in two places."""
        value = self.value(node)
        if has_call(value) or not is_small(value):
            problem = "an unknown call or a very long expression whose value is needed twice"
            raise self.error(problem, node, "store it in a variable first")
        return value

    def binary(self, operator: ast.operator, left: Expr, right: Expr, node: ast.AST) -> Expr:
        if isinstance(operator, ast.MatMult):
            raise self.error("the @ operator", node, ONE_CELL)
        name, base, power = _OPERATORS[type(operator)], constant(left), constant(right)
        if name in ("/", "floordiv", "mod") and power == 0 and isinstance(left, Literal | Index):
            raise self.error("a division by zero", node)
        if name == "pow" and base and power is not None and 0 <= power * base.bit_length() <= 128:
            return Literal(base**power)
        return folded(name, left, right)

    def array(self, node: ast.expr) -> tuple[Array, tuple[Expr, ...]]:
        """A variable, and the subscripts that `node` gives it, which may be too few."""
        base, subscripts = subscripted(node)
        if not isinstance(base, ast.Name):
            raise self.error("a subscript on something other than a name", node, "name the array")
        exprs = tuple(map(self.value, subscripts))
        if base.id in self.expired:
            problem = f"'{base.id}' is used outside the block that creates it"
            raise self.error(problem, node, "create it before the block")
        array = self.variables.find(base)
        if len(exprs) > len(array.shape):
            raise self.error(f"'{base.id}' has too many subscripts", node)
        for expr in exprs:
            self.check_integer(expr, node, "a subscript")
            if _is_boolean(expr):
                raise self.error("a mask as a subscript", node, "test each cell with an if")
        return array, exprs

    def cell(self, node: ast.expr) -> Ref:
        array, subscripts = self.array(node)
        if len(subscripts) < len(array.shape):
            what = "a row of" if subscripts else "the whole of"
            raise self.error(f"an operation on {what} the array '{array.name}'", node, ONE_CELL)
        return Ref(array.name, subscripts)

    def extent(self, owner: ast.expr, dimension: int | None) -> Expr:
        array, subscripts = self.array(owner)
        rank = len(array.shape) - len(subscripts)
        if dimension is None or not -rank <= dimension < rank:
            problem = f"this is not a fixed dimension of '{array.name}'"
            raise self.error(problem, owner, f"write {array.name}.shape[0]")
        return self.variables.extent(array.name, len(subscripts) + dimension % rank)

    def shape(self, owner: ast.expr) -> list[Expr]:
        array, subscripts = self.array(owner)
        return [self.extent(owner, k) for k in range(max(1, len(array.shape) - len(subscripts)))]

    def expanded(self, expr: Expr) -> Expr:
        """`expr` without the locals that have a definition. A shape is evaluated on entry."""
        return rewrite_values(
            expr, lambda x: self.definitions.get(x.array, x) if isinstance(x, Ref) else x
        )

    def check_integer(self, expr: Expr, node: ast.AST, what: str) -> None:
        match expr:
            case Literal(float()) | Op("/"):
                raise self.error(f"{what} is not an integer", node, "divide with //, or use int()")
            case Op("+" | "-" | "*" | "neg", operands):
                for operand in operands:
                    self.check_integer(operand, node, what)

    def _named(self, node: ast.Name) -> Expr:
        if node.id in self.known:
            return self.known[node.id]
        if node.id not in self.variables.own:
            binding = self.variables.binding(node.id)
            if not isinstance(binding, str | Data | None):
                return binding
        return self.cell(node)

    def _comparison(self, node: ast.Compare) -> Expr:
        *middle, last = node.comparators
        values = [self.value(node.left), *map(self.repeatable, middle), self.value(last)]
        signs = [_OPERATORS[type(x)] for x in node.ops]
        return _balanced("and", [op(*test) for test in zip(signs, values, values[1:])])

    def _deciding_operand(self, node: ast.BoolOp) -> Expr:
        """`a or b` is `a` or `b` itself, which is a truth value only if they are."""
        name, values = type(node.op).__name__.lower(), [self.value(x) for x in node.values]
        if all(map(_is_boolean, values)):
            return _balanced(name, values)
        if len(values) > 2 or has_call(values[0]) or not is_small(values[0]):
            raise self.error(f"'{name}' that chooses among numbers", node, "write a if c else b")
        first, second = values
        return op("select", first, *((first, second) if name == "or" else (second, first)))

    def _refusal(self, node: ast.expr) -> SourceError:
        default = "this kind of expression", "use numbers, variables and operators"
        problem, hint = _CONSTRUCTS.get(type(node), default)
        return self.error(problem, node, hint)


def _balanced(name: str, operands: list[Expr]) -> Expr:
    """Python's tree is flat however long the chain is, and this one must not be deep."""
    half = (len(operands) + 1) // 2
    if len(operands) == 1:
        return operands[0]
    return op(name, _balanced(name, operands[:half]), _balanced(name, operands[half:]))


def _is_boolean(expr: Expr) -> bool:
    return isinstance(expr, Op) and (expr.name in COMPARISONS or expr.name in LOGIC)
