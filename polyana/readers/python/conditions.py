"""Reads tests, and the expressions that a test decides."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import partial

from polyana.ir.expressions import Expr, Literal, chained, op
from polyana.ir.nodes import If
from polyana.ir.operators import ON_INTEGERS
from polyana.passes.folding import constant
from polyana.passes.temporaries import is_closed
from polyana.readers.python import ranks
from polyana.readers.python.elementwise import repeatable
from polyana.readers.python.expressions import OPERATORS, Expressions
from polyana.readers.python.stores import elementwise, scalar, settled
from polyana.readers.python.values import (
    Tensor,
    Value,
)


class Conditions(Expressions):
    def decision(self, node: ast.UnaryOp | ast.Compare | ast.BoolOp | ast.IfExp) -> Value:
        match node:
            case ast.UnaryOp(_, operand):
                test = self.condition(operand)
                return _truth(not test.value) if isinstance(test, Literal) else op("not", test)
            case ast.Compare():
                return self._comparison(node)
            case ast.BoolOp():
                return self._deciding_operand(node)
            case ast.IfExp(test, then, otherwise):
                first, second = partial(self.value, then), partial(self.value, otherwise)
                return self._choice(self.condition(test), first, second)

    def condition(self, node: ast.expr) -> Expr:
        """An expression of which only the truth matters."""
        if isinstance(node, ast.BoolOp):
            return self._junction(node, self.condition)
        value = self.value(node)
        if isinstance(value, tuple | str | None):
            return _truth(bool(value))
        ranks.note(self.b, value)
        return scalar(self.b, value)

    def _junction(self, node: ast.BoolOp, read: Callable[[ast.expr], Expr]) -> Expr:
        """`and` or `or` of truth values. A later operand that needs statements gets an `if`."""
        b, name, tests = self.b, type(node.op).__name__.lower(), list[Expr]()
        for operand in node.values:
            known = [x if name == "and" else op("not", x) for x in tests if is_closed(x)]
            with b.block(*known) as nodes:
                test = read(operand)
            if nodes and tests:
                flag, so_far = b.new_scalar("test"), chained(name, tests)
                b.assign((flag,), (op("not", op("not", so_far)),))
                with b.block() as last:
                    b.assign((flag,), (test,))
                goes_on = flag if name == "and" else op("not", flag)
                b.emit(If(goes_on, (*nodes, *last), (), b.location))
                tests = [flag]
            else:
                b.emit(*nodes)
                if not isinstance(test, Literal):
                    tests.append(test)
                elif bool(test.value) == (name == "or"):
                    tests.append(test)
                    break
        return chained(name, tests) if tests else _truth(name == "and")

    def _deciding_operand(self, node: ast.BoolOp) -> Value:
        """`a or b` is `a` or `b` itself, which is a truth value only if they are."""
        if all(map(_is_test, node.values)):
            return self._junction(node, self.number)
        first = self.value(node.values[0])
        rest = ast.copy_location(ast.BoolOp(node.op, node.values[1:]), node)
        second = partial(self.value, rest if rest.values[1:] else rest.values[0])
        if first is None:
            return second() if isinstance(node.op, ast.Or) else None
        test = repeatable(self.b, scalar(self.b, first))
        options = (lambda: test), second
        return self._choice(test, *(options if isinstance(node.op, ast.Or) else options[::-1]))

    def _choice(
        self, test: Expr, then: Callable[[], Value], otherwise: Callable[[], Value]
    ) -> Value:
        b, branches = self.b, []
        if isinstance(test, Literal):
            return then() if test.value else otherwise()
        for read, holds in ((then, test), (otherwise, op("not", test))):
            with b.block(*[holds] * is_closed(test)) as nodes:
                value = read()
                branches.append((nodes, value if isinstance(value, Expr) else settled(b, value)))
        (first_nodes, first), (second_nodes, second) = branches
        if first_nodes or second_nodes or not isinstance(first, Expr):
            test = b.steadied(test, "test", "bool")
        if first_nodes or second_nodes:
            b.emit(If(test, tuple(first_nodes), tuple(second_nodes), b.location))
        return self.merged(test, first, second)

    def _comparison(self, node: ast.Compare) -> Value:
        b = self.b
        values, tests = self.operands([node.left, *node.comparators]), []
        values[1:-1] = [repeatable(b, scalar(b, x)) for x in values[1:-1]]
        for sign, left, right in zip(node.ops, values, values[1:]):
            negated = isinstance(sign, ast.IsNot | ast.NotIn | ast.NotEq)
            if isinstance(sign, ast.Is | ast.IsNot) and None in (left, right):
                tests.append(_truth((left is right) != negated))
            elif isinstance(sign, ast.Eq | ast.NotEq) and isinstance(left, str | tuple):
                found = self._equal(left, right)
                tests.append(_negated(found) if negated else found)
            elif isinstance(sign, ast.In | ast.NotIn) and isinstance(right, tuple) and right:
                left = left if isinstance(left, str) else repeatable(b, scalar(b, left))
                options = [self._equal(left, x) for x in right]
                known = all(isinstance(x, Literal) for x in options)
                found = _truth(any(map(constant, options))) if known else chained("or", options)
                tests.append(_negated(found) if negated else found)
            elif type(sign) in OPERATORS:
                tests.append(elementwise(b, partial(_compared, OPERATORS[type(sign)]), left, right))
            else:
                raise b.error("a test with is or in", "compare numbers with ==, < or >")
        return chained("and", [scalar(b, x) for x in tests]) if tests[1:] else tests[0]

    def _equal(self, left: Value, right: Value) -> Expr:
        if isinstance(left, tuple) and isinstance(right, tuple) and len(left) == len(right) > 0:
            return chained("and", list(map(self._equal, left, right)))
        if isinstance(left, Expr) and isinstance(right, Expr):
            return _compared("==", left, right)
        if isinstance(left, Expr | Tensor) or isinstance(right, Expr | Tensor):
            raise self.b.error("a comparison of a number or an array with text or a tuple")
        return _truth(left == right)


def _truth(value: bool) -> Expr:
    return Literal(int(value), "bool")


def _negated(test: Expr) -> Expr:
    return _truth(not test.value) if isinstance(test, Literal) else op("not", test)


def _compared(sign: str, left: Expr, right: Expr) -> Expr:
    if constant(left) is not None and constant(right) is not None:
        return _truth(ON_INTEGERS[sign](constant(left), constant(right)))
    return op(sign, left, right)


def _is_test(node: ast.expr) -> bool:
    if isinstance(node, ast.BoolOp):
        return all(map(_is_test, node.values))
    return isinstance(node, ast.Compare) or isinstance(getattr(node, "op", None), ast.Not)
