"""Makes negative subscripts count from the end, as in NumPy.

Doing so for every subscript that could be negative would give `A[n - 1]` a second case, and every
answer a second piece. So a subscript wraps if it is negative at some instance *whatever the
sizes*, as `A[i - 1]` is from 0, or if one of its cases is nothing but negative. Any other is
assumed to be in range, which a run checks. Only its value decides, never its spelling.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from polyana.ir.expressions import (
    Cast,
    Expr,
    Literal,
    Op,
    Opaque,
    Parameter,
    Ref,
    Span,
    op,
    subexpressions,
)
from polyana.ir.nodes import Body, If, Loop, Node, Program, Statement, iterations_of
from polyana.ir.traversal import rewrite_values
from polyana.ir.uses import arrays_in, parameters_in
from polyana.passes.facts import Facts
from polyana.passes.folding import fold, total
from polyana.passes.sums import ONE, terms_of
from polyana.passes.temporaries import is_closed

# Sizes that are large, and far enough apart that no constant of a kernel bridges them.
_SMALL, _LARGE = 10**9, 10**18


def count_from_the_end(program: Program) -> Program:
    """Every array must have its whole shape."""
    wrapper = _Wrapper(program)
    *body, last = wrapper.body((*program.body, Statement((), program.returns)), ())
    assert isinstance(last, Statement)
    return replace(program, body=tuple(body), returns=last.values)


class _Wrapper:
    """`around` holds the conditions of the loops and tests around a place."""

    def __init__(self, program: Program) -> None:
        self.arrays, self.facts = {x.name: x for x in program.arrays}, Facts()
        self.known: dict[tuple[Expr, tuple[Expr, ...]], str | None] = {}

    def body(self, body: Body, around: tuple[Expr, ...]) -> Body:
        return tuple(self.node(node, around) for node in body)

    def node(self, node: Node, around: tuple[Expr, ...]) -> Node:
        if isinstance(node, Loop):
            start, stop = self.value(node.start, around), self.value(node.stop, around)
            body = self.body(node.body, _given(around, iterations_of(node)))
            return replace(node, start=start, stop=stop, body=body)
        if isinstance(node, If):
            test = node.condition
            then = self.body(node.body, _given(around, test))
            otherwise = self.body(node.orelse, _given(around, op("not", test)))
            return If(self.value(test, around), then, otherwise, node.location)
        assert isinstance(node, Statement)
        values = tuple(self.value(x, around) for x in node.values)
        return replace(
            node, targets=tuple(self.cell(x, around) for x in node.targets), values=values
        )

    def value(self, expr: Expr, around: tuple[Expr, ...]) -> Expr:
        match expr:
            case Ref():
                return self.cell(expr, around)
            case Op("select", (test, then, otherwise)):
                first = self.value(then, _given(around, test))
                second = self.value(otherwise, _given(around, op("not", test)))
                return op("select", self.value(test, around), first, second)
            case Op("and" | "or" as name, (first, second)):
                reached = _given(around, first if name == "and" else op("not", first))
                return op(name, self.value(first, around), self.value(second, reached))
            case Op(name, operands):
                return Op(name, tuple(self.value(x, around) for x in operands))
            case Cast():
                return replace(expr, operand=self.value(expr.operand, around))
            case Opaque(_, operands, reads, writes):
                reads, writes = (tuple(self.cell(x, around) for x in y) for y in (reads, writes))
                operands = tuple(self.value(x, around) for x in operands)
                return replace(expr, operands=operands, reads=reads, writes=writes)
        return expr

    def cell(self, ref: Ref, around: tuple[Expr, ...]) -> Ref:
        subscripts = [self.value(x, around) for x in ref.subscripts]
        for axis, (given, subscript) in enumerate(zip(ref.subscripts, subscripts)):
            if (given, around) not in self.known:
                self.known[given, around] = self._signs(self._without_tables(given), around)
            extent = self.arrays[ref.array].shape[axis]
            if (signs := self.known[given, around]) and extent:
                wrapped = total(extent, subscript)
                either = op("select", op("<", subscript, 0), wrapped, subscript)
                subscripts[axis] = either if signs == "mixed" else wrapped
        return Ref(ref.array, tuple(subscripts))

    def _without_tables(self, expr: Expr) -> Expr:
        """An entry of a table of integers is at worst the least of them."""

        def entry(x: Expr) -> Expr:
            contents = self.arrays[x.array].contents if isinstance(x, Ref) else None
            if not contents or not isinstance(contents[0], int):
                return x
            return op(
                "select", Parameter(f"<{x!r}>"), Literal(min(contents)), Literal(max(contents))
            )

        return rewrite_values(expr, entry) if arrays_in(expr) else expr

    def _signs(self, subscript: Expr, around: tuple[Expr, ...]) -> str | None:
        """Says "negative" or "mixed" if it wraps."""
        if isinstance(subscript, Span) or not is_closed(subscript):
            return None
        if _is_plainly_positive(subscript, around):
            return None
        facts, below = self.facts.instead(around), op("<", subscript, 0)
        if not facts.allows(below):
            return None
        if facts.implies(below):
            return "negative"
        cases = [(facts.given(*when), op("<", x, 0)) for when, x in _cases(subscript)]
        if any(known.allows(test) and known.implies(test) for known, test in cases):
            return "mixed"
        reached, tested = False, (below, *around)
        for sizes in _large_sizes(subscript, around):
            # What a remainder of the sizes decides, as from `n % 3`, recurs however large they are.
            nearby = [_at(x, sizes) for x in tested]
            if self.facts.allows_all(*nearby[1:], ONE):
                if not self.facts.allows_all(*nearby):
                    return None
                reached = True
        return "mixed" if reached else None


def _is_plainly_positive(subscript: Expr, around: tuple[Expr, ...]) -> bool:
    """The common case needs no solver: indices that start from constants, added up."""
    least = {ONE: 1}
    for condition in around:
        match condition:
            case Op(">=", (index, Literal(int(start)))):
                least[index] = start
    terms = terms_of(subscript).items()
    rising = all(x == ONE or (factor > 0 and x in least) for x, factor in terms)
    return rising and sum(least[x] * factor for x, factor in terms) >= 0


def _given(around: tuple[Expr, ...], condition: Expr) -> tuple[Expr, ...]:
    if isinstance(condition, Op) and condition.name == "and":
        return (*around, *(y for x in condition.operands for y in _given((), x)))
    known = is_closed(condition) and not any(
        isinstance(x, Op) and x.name == "while" for x in subexpressions(condition)
    )
    return (*around, condition) if known else around


def _cases(expr: Expr) -> Iterator[tuple[tuple[Expr, ...], Expr]]:
    """The values that a choice has, each with the conditions under which it has it."""
    if isinstance(expr, Op) and expr.name == "select":
        for value, holds in zip(expr.operands[1:], (expr.operands[0], op("not", expr.operands[0]))):
            yield from (((holds, *when), x) for when, x in _cases(value))
    else:
        yield (), expr


def _large_sizes(subscript: Expr, around: tuple[Expr, ...]) -> Iterator[dict[str, int]]:
    """All of them alike, and then each far below the others and far above them."""
    names = sorted(x for x in parameters_in(subscript, *around) if not x.startswith("<"))
    yield dict.fromkeys(names, _SMALL)
    for name in names if names[1:] else ():
        yield dict.fromkeys(names, _LARGE) | {name: _SMALL}
        yield dict.fromkeys(names, _SMALL) | {name: _LARGE}


def _at(expr: Expr, sizes: dict[str, int]) -> Expr:
    """`expr` at these sizes, except in its remainders by constants."""
    match expr:
        case Parameter(name) if name in sizes:
            return Literal(sizes[name])
        case Op("mod", (_, Literal())):
            return expr
        case Op(name, operands):
            return fold(Op(name, tuple(_at(x, sizes) for x in operands)))
        case Cast():
            return replace(expr, operand=_at(expr.operand, sizes))
    return expr
