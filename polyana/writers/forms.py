"""Choices that the C and Python writers share: brackets, `+=`, and the order of writes."""

from __future__ import annotations

from collections.abc import Container, Iterable, Mapping
from typing import NamedTuple

from polyana.budget import check_limit
from polyana.ir.expressions import (
    Expr,
    Index,
    Literal,
    Op,
    Parameter,
    Ref,
    children,
    subexpressions,
)
from polyana.ir.nodes import Array, Program, Statement, expressions_of, nodes_in, with_results
from polyana.ir.types import is_float, type_of
from polyana.ir.uses import arrays_in
from polyana.passes.normalize import fresh_name
from polyana.passes.premises import notes

ATOM = 100


class Code(NamedTuple):
    """The text of an expression, and how tightly its outermost operator binds."""

    text: str
    precedence: int = ATOM

    def within(self, precedence: int) -> str:
        return f"({self.text})" if self.precedence < precedence else self.text


def call(function: str, *arguments: Code) -> Code:
    return Code(f"{function}({', '.join(argument.text for argument in arguments)})")


def infix(sign: str, precedence: int, first: Code, *rest: Code) -> Code:
    """A chain that groups to the left, so floats are added in the order that the IR gives."""
    parts = [first.within(precedence), *(code.within(precedence + 1) for code in rest)]
    return Code(f" {sign} ".join(parts), precedence)


def indented(lines: Iterable[str], indent: str) -> list[str]:
    return [indent + line if line else line for line in lines]


def is_index_arithmetic(expr: Expr) -> bool:
    """Whether it is a mathematical integer: no data and no conversion takes part."""
    return all(
        isinstance(part, Index | Parameter | Op)
        or (isinstance(part, Literal) and part.dtype in (None, "int32", "int64"))
        for part in subexpressions(expr)
    ) and not is_float(type_of(expr, {}))


def may_be_negative_data(subscript: Expr, arrays: Mapping[str, Array]) -> bool:
    """The Python reader has settled the sign of every other subscript."""
    data = [x for x in subexpressions(subscript) if isinstance(x, Ref)]
    if all(arrays[x.array].contents is not None for x in data):
        return False
    return str(type_of(subscript, arrays)).startswith("int")


def check_repetition(program: Program, repeating: Container[str]) -> None:
    """Refuse a deep nest of operations that each write their operands about three times."""

    def size(expr: Expr) -> int:
        repeats = isinstance(expr, Op) and expr.name in repeating
        return 1 + (3 if repeats else 1) * sum(map(size, children(expr)))

    for node in nodes_in(with_results(program)):
        total = sum(map(size, expressions_of(node)))
        check_limit("expression_nodes", total, "this expression, written out,", node.location)


def update_of(target: Ref, value: Expr, operators: Container[str]) -> tuple[str, Expr] | None:
    """The operator and the operand, if the assignment can be written as `target += operand`."""
    match value:
        case Op(name, (first, operand)) if first == target and name in operators:
            return name, operand
    return None


def subscripts_see_writes(statement: Statement) -> bool:
    """Whether writing one target may move a later one."""
    later = [x for ref in statement.targets[1:] for x in ref.subscripts]
    return not arrays_in(*later).isdisjoint(ref.array for ref in statement.targets)


def one_at_a_time(
    statement: Statement, arrays: Mapping[str, Array]
) -> tuple[list[Array], list[Statement]]:
    """Temporaries, and statements of one target each that together do what `statement` does."""
    temporaries: dict[str, Array] = {}
    steps: list[Statement] = []

    def saved(expr: Expr, stem: str) -> Ref:
        name = fresh_name(stem, {*arrays, *temporaries})
        temporaries[name] = Array(name, (), type_of(expr, arrays), "local")
        steps.append(Statement((Ref(name),), (expr,)))
        return Ref(name)

    values = [saved(value, "value") for value in statement.values]
    targets = [
        Ref(ref.array, tuple(saved(x, "cell") if arrays_in(x) else x for x in ref.subscripts))
        for ref in statement.targets
    ]
    pairs = zip(targets, values * len(targets) if len(values) == 1 else values)
    return list(temporaries.values()), steps + [Statement((t,), (v,)) for t, v in pairs]


def nested(cells: list[str], array: Array, brackets: str) -> str:
    """A constant's cells, in a pair of brackets for each row."""
    for extent in reversed(array.shape):
        assert isinstance(extent, Literal)
        width = max(1, int(extent.value))
        rows = [cells[i : i + width] for i in range(0, len(cells), width)] or [[]]
        cells = [brackets[0] + ", ".join(row) + brackets[1] for row in rows]
    return cells[0]


def assumptions_comment(program: Program, marker: str) -> list[str]:
    """What the code assumes and does not test. No name may end or extend the comment."""
    return [f"{marker} {' '.join(note.replace(chr(92), ' ').split())}" for note in notes(program)]
