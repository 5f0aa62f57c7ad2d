"""Reads the header of a `for` as a start, a stop and a constant step.

C tests before every iteration and stops at the first failure. That is a range only if each part
of the test is monotone in the index, so everything else is refused.
"""

from __future__ import annotations

from typing import NamedTuple

from pycparser import c_ast

from polyana.ir.expressions import Cast, Expr, Index, Literal, op, subexpressions
from polyana.ir.types import is_float, promote
from polyana.passes.folding import (
    constant,
    extremum,
    folded,
    has_call,
    minus,
    plus,
    split,
    substitute,
)
from polyana.readers.c import values
from polyana.readers.c.expressions import Expressions
from polyana.readers.c.regions import STEPS
from polyana.readers.c.syntax import Syntax, is_name, mentions
from polyana.readers.c.values import Value
from polyana.readers.c.wrapping import as_bound

FORM = "write for (i = start; i < stop; i += constant)"
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "!=": "!="}


class Bounds(NamedTuple):
    """`unwrapped` holds the casts of the index that must not wrap for the stop to be right.

    Under `!=`, `distance` is how far the index has to go.
    """

    stop: Expr
    unwrapped: list[Cast]
    distance: Expr | None


def counts_down_in_test(loop: Syntax) -> Syntax | None:
    """For `for (i = n; i-- > 0;)`, the loop `for (i = n; i > 0; i--)`, whose index is 1 more."""
    match loop.cond if loop.next is None else None:
        case c_ast.UnaryOp(op="p--", expr=c_ast.ID() as name) as step:
            test = name
        case c_ast.BinaryOp(op=">" | "!=", left=c_ast.UnaryOp(op="p--", expr=c_ast.ID()) as step):
            if mentions(step.expr.name, loop.cond.right):
                return None
            test = c_ast.BinaryOp(loop.cond.op, step.expr, loop.cond.right, loop.coord)
        case _:
            return None
    return c_ast.For(loop.init, test, step, loop.stmt, loop.coord)


def stepped_name(reader: Expressions, loop: Syntax) -> Syntax:
    """The variable that the third part of the header changes."""
    match loop.next:
        case c_ast.UnaryOp(expr=c_ast.ID() as name) if loop.next.op in STEPS:
            return name
        case c_ast.Assignment(lvalue=c_ast.ID() as name):
            return name
        case c_ast.ExprList():
            hint = "step one index, and compute the others from it in the body"
            raise reader.unit.error("a loop that steps several variables", loop, hint)
    raise reader.unit.error("a loop that does not step an index", loop, FORM)


def read_step(reader: Expressions, loop: Syntax, name: str) -> int:
    node, amount, sign = loop.next, None, "+"
    match node:
        case c_ast.UnaryOp():
            return STEPS[node.op]
        case c_ast.Assignment(op="+=" | "-="):
            amount, sign = node.rvalue, node.op[0]
        case c_ast.Assignment(op="=", rvalue=c_ast.BinaryOp(op="+" | "-") as sum_):
            if is_name(sum_.left, name):
                amount, sign = sum_.right, sum_.op
            elif is_name(sum_.right, name) and sum_.op == "+":
                amount = sum_.left
    step = None if amount is None else constant(reader.value(amount).expr)
    if not step:
        problem = "a loop whose step is " + ("zero" if step == 0 else "not a constant")
        hint = f"write {name} += 4, or take the step from a macro, as with -D STEP=4"
        raise reader.unit.error(problem, loop, hint)
    return step if sign == "+" else -step


def read_test(reader: Expressions, loop: Syntax, index: Index, start: Expr, step: int) -> Bounds:
    stops: list[Expr] = []
    targets: list[Expr] = []
    guards: list[Expr] = []
    unwrapped: list[Cast] = []
    for part in _conjuncts(loop.cond):
        test = reader.value(part).expr
        if has_call(test):
            hint = "store its result in a variable before the loop"
            raise reader.unit.error("an unknown call in a loop test", loop, hint)
        if index not in subexpressions(test):
            guards.append(test)
            continue
        solved = _solve(reader, part, index, unwrapped)
        if solved is None:
            problem = f"a loop test that is not a bound on '{index.name}'"
            raise reader.unit.error(problem, loop, f"{FORM}, and test the rest with an if")
        sign, factor, bound = solved
        if sign == "!=":
            if factor != 1 or abs(step) != 1 or targets:
                problem = "a loop test with != that the index may step over"
                raise reader.unit.error(problem, loop, "write < or > instead")
            targets.append(bound)
        elif ("<" in sign) != (step > 0):  # once true, it stays true
            guards.append(substitute(test, index, start))
        elif sign in ("<", ">"):
            rounding = "ceildiv" if step > 0 else "floordiv"
            stops.append(bound if factor == 1 else folded(rounding, bound, factor))
        else:
            last = (
                bound
                if factor == 1
                else folded("floordiv" if step > 0 else "ceildiv", bound, factor)
            )
            stops.append(plus(last, 1 if step > 0 else -1))
    nearest, distance = "min" if step > 0 else "max", None
    if not stops and len(targets) == 1:
        stops.append(targets.pop())
        distance = minus(stops[0], start) if step > 0 else minus(start, stops[0])
        if (constant(distance) or 0) < 0:
            stops.clear()
    if not stops:
        problem = f"a loop whose test does not stop '{index.name}' as it counts"
        raise reader.unit.error(f"{problem} {'up' if step > 0 else 'down'}", loop, FORM)
    stop = extremum(nearest, *stops)
    for target in targets:  # one that lies behind the start is never met
        ahead = op("<=" if step > 0 else ">=", start, target)
        stop = op("select", ahead, extremum(nearest, stop, target), stop)
    for guard in guards:
        if not constant(guard):
            stop = op("select", guard, stop, start)
    return Bounds(stop, unwrapped, distance)


def _conjuncts(node: Syntax) -> list[Syntax]:
    if isinstance(node, c_ast.BinaryOp) and node.op == "&&":
        return _conjuncts(node.left) + _conjuncts(node.right)
    return [] if node is None else [node]


def _solve(
    reader: Expressions, test: Syntax, index: Index, unwrapped: list[Cast]
) -> tuple[str, int, Expr] | None:
    """The test as `factor * index  sign  bound`, with a positive factor."""
    if isinstance(test, c_ast.BinaryOp) and test.op in _MIRRORED:
        sign, sides = test.op, [reader.value(test.left), reader.value(test.right)]
    else:
        sign, sides = "!=", [reader.value(test), Value(Literal(0), "int32")]
    sides = values.integral(*sides) or sides
    if is_float(promote(*(side.dtype for side in sides))):
        hint = "compute an integer bound before the loop"
        raise reader.unit.error("a loop test on floating-point values", test, hint)
    operands = [as_bound(x, index, reader.variables) for x in values.balanced(*sides)[0]]
    left, right = (split(x, index, unwrapped) for x in operands)
    if left is None or right is None or left[0] == right[0]:
        return None
    if left[0] < right[0]:
        left, right, sign = right, left, _MIRRORED[sign]
    bound = right[1] if left[1] == Literal(0) else minus(right[1], left[1])
    return sign, left[0] - right[0], bound
