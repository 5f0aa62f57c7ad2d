"""Works out which values of a `switch` lead where.

A *run* is a list of cases that fall into one another. One jump enters it, and a guard on each case
tests whether its turn has come. With a jump for each case, every guard would name all the others.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from polyana.ir.expressions import Expr
from polyana.passes.folding import constant, disjunction, negation
from polyana.readers.c import values
from polyana.readers.c.syntax.tree import Compound, Jump, Label, Switch, Syntax, of_kinds, sequence
from polyana.readers.c.values import Value

Span = tuple[Value, Value]
"""The first and the last of some values."""


def runs_of(body: Syntax) -> list[list[Label]]:
    """If a jump may enter in another way, as in Duff's device, each case is a run of its own."""
    cases, items = list(_cases(body)), sequence(body)
    if not set(items).issuperset(cases) or any(x.name for x in of_kinds([body], Label)):
        return [[case] for case in cases]
    runs: list[list[Label]] = []
    for before, item in zip([None, *items], items):
        if isinstance(item, Label):
            if not runs or _jumps(before):
                runs.append([])
            runs[-1].append(item)
    return runs


def arms_of(body: Syntax) -> list[tuple[Label | None, list[Syntax]]]:
    """The items of the body, each group with the label before it."""
    arms: list[tuple[Label | None, list[Syntax]]] = [(None, [])]
    for item in sequence(body):
        if isinstance(item, Label):
            arms.append((item, []))
        else:
            arms[-1][1].append(item)
    return arms


def _cases(node: Syntax) -> Iterator[Label]:
    """Those of one switch, at whatever depth."""
    for part in [node] if isinstance(node, Label) else node.parts():
        if isinstance(part, Label) and not part.name:
            yield part
        elif not isinstance(part, Switch | Label):
            yield from _cases(part)


def _jumps(node: Syntax | None) -> bool:
    while isinstance(node, Compound) and node.items:
        node = node.items[-1]
    return isinstance(node, Jump)


def guards_of(value: Value, run: Sequence[Span | None]) -> Iterator[Expr]:
    """For each case but the last, the test that the run was entered there or before."""
    for after in range(1, len(run)):
        if None in run[:after]:  # from `default` on, only the values of later cases are left out
            yield negation(is_among(value, run[after:]))
        else:
            yield is_among(value, run[:after])


def is_among(value: Value, spans: Sequence[Span | None]) -> Expr:
    def test(first: Value, last: Value) -> Value:
        if first == last:
            return values.binary("==", value, first)
        return values.binary(
            "&&", values.binary(">=", value, first), values.binary("<=", value, last)
        )

    return disjunction(*(test(*span).expr for span in _joined([x for x in spans if x])))


def _joined(spans: list[Span]) -> list[Span]:
    """The same values in as few spans as possible."""
    ends = [(constant(first.expr), constant(last.expr)) for first, last in spans]
    known = [(a, b, span) for (a, b), span in zip(ends, spans) if a is not None and b is not None]
    if len(known) < len(spans):
        return spans
    found, reached = list[Span](), None
    for first, last, span in sorted(known, key=lambda x: x[0]):
        if first <= last:
            found.append((found.pop()[0], span[1]) if reached == first - 1 else span)
            reached = last
    return found
