"""What a loop leaves in its index variable, as a statement of its own."""

from __future__ import annotations

from dataclasses import replace

from polyana.errors import SourceError
from polyana.ir.expressions import Expr, Index, op, subexpressions
from polyana.ir.nodes import (
    ASSIGNMENT,
    IF,
    JUMP,
    Body,
    Goto,
    If,
    Loop,
    Node,
    Statement,
    expressions_of,
    features_of,
    step_of,
    with_body,
    written_arrays,
)
from polyana.ir.traversal import rewrite_values
from polyana.ir.uses import arrays_in, evaluated_in
from polyana.passes.folding import constant, extremum, folded, has_call, minus, plus, total
from polyana.passes.gotos import labels_in, redirected, targets_in
from polyana.passes.scalars import IMPLIED, implied
from polyana.passes.sums import tidied
from polyana.passes.temporaries import is_closed, is_small


def with_first_failing_value(loop: Loop, variable: str) -> Body:
    """The loop as C runs it: the variable ends at the first value that fails the test."""
    value = (
        tidied(op("+", _last(loop), step_of(loop))) if loop.scale else plus(_last(loop), loop.step)
    )
    value = extremum("max" if loop.step > 0 else "min", loop.start, value)
    return _beside(loop, variable, (_assignment(loop, variable, value),))


def with_last_value(loop: Loop, variable: str) -> Body:
    """The loop as Python runs it: the variable keeps its last value, or else its old one."""
    assignment = _assignment(loop, variable, _last(loop))
    return _beside(loop, variable, _if_it_runs(loop, (assignment,)))


def _assignment(loop: Loop, variable: str, value: Expr) -> Statement:
    return implied(variable, value, loop.location)


def _if_it_runs(loop: Loop, body: Body) -> Body:
    runs = folded("<" if loop.step > 0 else ">", loop.start, loop.stop)
    if loop.scale:
        runs = op(">", _steps(loop), 0)
    return body if constant(runs) else (If(runs, body, (), loop.location),)


def last_value(start: Expr, stop: Expr, step: int) -> Expr:
    """The last value of a range. If the range is empty, it lies before the start."""
    if abs(step) == 1:
        return plus(stop, -step)
    toward = 1 if step > 0 else -1
    span = minus(stop, start) if step > 0 else minus(start, stop)
    beyond = folded("mod", plus(span, -1), abs(step))
    return folded("-" if step > 0 else "+", plus(stop, -toward), beyond)


def _last(loop: Loop) -> Expr:
    if loop.scale:
        return total(loop.start, op("*", step_of(loop), plus(_steps(loop), -1)))
    return last_value(loop.start, loop.stop, loop.step)


def _steps(loop: Loop) -> Expr:
    """The trip count if it is positive, whatever the sign of the step."""
    return op("ceildiv", minus(loop.stop, loop.start), step_of(loop))


def _beside(loop: Loop, variable: str, assignment: Body) -> Body:
    """The assignment follows the loop, unless the loop changes what its bounds read.

    A jump out of the loop leaves the current value instead.
    """
    if has_call(*expressions_of(loop)):
        problem = "an unknown call in the bounds of a loop"
        raise SourceError(problem, loop.location, "store its result in a variable first")
    if features_of(loop) & JUMP:
        current = _assignment(loop, variable, Index(loop.index))
        leaving = set(targets_in(loop.body)).difference(labels_in(loop.body))
        loop = with_body(loop, redirected(loop.body, {x: (current, Goto(x)) for x in leaving}))
    read = arrays_in(*expressions_of(loop))
    if not read or read.isdisjoint(written_arrays(loop.body)):
        return loop, *assignment
    if variable in read:
        problem = f"the bounds of this loop read both '{variable}' and something that it changes"
        raise SourceError(problem, loop.location, "store the bounds in variables first")
    return *assignment, loop


def sink_exit_values(body: Body) -> Body:
    """Assign the exit value of an inner index once, after the nest, where that has a formula.

    Left inside, the assignment would make every loop around it serial.
    """
    nodes: list[Node] = []
    for node in body:
        if not features_of(node) & (ASSIGNMENT | IF):
            nodes.append(node)
        elif isinstance(node, If):
            then, otherwise = sink_exit_values(node.body), sink_exit_values(node.orelse)
            nodes.append(replace(node, body=then, orelse=otherwise))
        elif isinstance(node, Loop):
            nodes += _sink(with_body(node, sink_exit_values(node.body)))
        else:
            nodes.append(node)
    return tuple(nodes)


def _sink(loop: Loop) -> Body:
    index = Index(loop.index)
    movable = [_is_movable(node, index) for node in loop.body]
    if loop.scale or not any(movable) or not is_closed(op("-", loop.start, loop.stop)):
        return (loop,)
    rest = tuple(node for node, moves in zip(loop.body, movable) if not moves)
    exits = tuple(node for node, moves in zip(loop.body, movable) if moves)
    touched = written_arrays(rest) | arrays_in(*evaluated_in(rest))
    if not touched.isdisjoint(written_arrays(exits)):
        return (loop,)
    final = rewrite_values(exits, lambda part: _last(loop) if part == index else part)
    if not all(is_small(expr) for expr in evaluated_in(final)):
        return (loop,)
    return replace(loop, body=rest), *_if_it_runs(loop, final)


def _is_movable(node: Node, index: Index) -> bool:
    """Whether `node` only sets exit values, and does so in the last iteration if in any."""
    if isinstance(node, If):
        steady = is_closed(node.condition) and index not in subexpressions(node.condition)
        return steady and all(_is_movable(x, index) for x in node.body + node.orelse)
    return isinstance(node, Statement) and node.name == IMPLIED and is_closed(node.values[0])
