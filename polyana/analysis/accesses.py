"""The cells that one statement reads and writes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Generic, NamedTuple, TypeVar

from polyana.analysis.model import AccessModel, AccessPiece, StatementModel, Stretch
from polyana.analysis.regions import dim_form
from polyana.budget import check_limit
from polyana.constraints.region import EVERYWHERE, Conjunction, Region, conjoin, intersect
from polyana.ir.expressions import REF, Expr, Op, Opaque, Ref, Span, children
from polyana.ir.nodes import Statement
from polyana.ir.piecewise import Scope

T = TypeVar("T")


class Use(NamedTuple):
    """Where in its statement's domain a reference may be evaluated, and whether it surely is."""

    region: Region
    certain: bool


_ALWAYS = Use(EVERYWHERE, True)

KnownCases = dict[object, tuple[tuple[AccessPiece, ...], bool]]
"""Results of `cases_of`, shared by the statements that have one scope and one region."""


def accesses_of(
    statement: StatementModel,
    tested: tuple[Expr, ...],
    private_depth: Mapping[str, int],
    known: KnownCases,
) -> list[AccessModel]:
    """Reads, then writes. The statement counts as evaluating the `tested` expressions too."""
    accesses = []
    for (ref, is_write), use in uses_of(statement, tested).items():
        depth = private_depth.get(ref.array, 0)
        key = ref.subscripts, use.region, depth
        if (found := known.get(key)) is None:
            own = tuple((form, form) for form in map(dim_form, range(depth)))
            region = intersect(statement.region, use.region)
            found = known[key] = cases_of(ref, region, statement.scope, own)
        cases, affine = found
        exact = statement.exact and use.certain and affine
        rank = depth + len(ref.subscripts)
        accesses.append(AccessModel(statement, ref, is_write, exact, cases, rank, depth))
    return accesses


def uses_of(
    statement: StatementModel, tested: tuple[Expr, ...] = ()
) -> dict[tuple[Ref, bool], Use]:
    """Each distinct reference, with whether it is written."""

    def only_if(condition: Expr, holds: bool, use: Use) -> Use:
        region, exact = statement.scope.region(condition, holds)
        return Use(intersect(use.region, region), use.certain and exact)

    uses: dict[tuple[Ref, bool], Use] = {}
    for key, use, is_sure in references_of(statement.node, tested, _ALWAYS, only_if):
        if not is_sure:
            use = Use(use.region, False)
        known = uses.setdefault(key, use)
        if known is not use and known != _ALWAYS:
            region = tuple(dict.fromkeys(known.region + use.region))
            uses[key] = use if use == _ALWAYS else Use(region, known.certain and use.certain)
    return uses


def references_of(
    node: Statement, tested: tuple[Expr, ...], always: T, only_if: Callable[[Expr, bool, T], T]
) -> list[tuple[tuple[Ref, bool], T, bool]]:
    """The references in the order in which they count as made: reads, and then writes.

    Each comes with whether it writes, with when it is reached, and with whether it is then sure
    to be made. The caller says what "when" is: `always`, narrowed by `only_if` at each test.
    """
    found = _References(only_if)
    found.visit(tested + node.values, always)
    for target in node.targets:
        found.touch(target, True, always, True)
    return found.reads + found.writes


class _References(Generic[T]):
    def __init__(self, only_if: Callable[[Expr, bool, T], T]) -> None:
        self.only_if = only_if
        self.reads: list[tuple[tuple[Ref, bool], T, bool]] = []
        self.writes: list[tuple[tuple[Ref, bool], T, bool]] = []

    def touch(self, ref: Ref, is_write: bool, when: T, is_sure: bool) -> None:
        self.visit(ref.subscripts, when)
        (self.writes if is_write else self.reads).append(((ref, is_write), when, is_sure))

    def visit(self, exprs: Iterable[Expr], when: T) -> None:
        for expr in exprs:
            if not expr.features & REF:
                continue
            if isinstance(expr, Ref):
                self.touch(expr, False, when, True)
            elif isinstance(expr, Op):
                self.operation(expr, when)
            elif isinstance(expr, Opaque):
                self.visit(expr.operands, when)
                for is_write, refs in ((False, expr.reads), (True, expr.writes)):
                    for ref in refs:
                        self.touch(ref, is_write, when, expr.exact)
            else:
                self.visit(children(expr), when)

    def operation(self, op: Op, when: T) -> None:
        if op.name == "select":
            condition, then, otherwise = op.operands
            self.visit([condition], when)
            self.visit([then], self.only_if(condition, True, when))
            self.visit([otherwise], self.only_if(condition, False, when))
        elif op.name in ("and", "or"):
            for operand in op.operands:
                self.visit([operand], when)
                when = self.only_if(operand, op.name == "and", when)
        else:
            self.visit(op.operands, when)


def cases_of(
    ref: Ref, region: Region, scope: Scope, prefix: tuple[Stretch, ...]
) -> tuple[tuple[AccessPiece, ...], bool]:
    """The cells that `ref` covers in `region`, and whether every subscript is affine."""
    cases = [AccessPiece(forms, prefix) for forms in region]
    affine = True
    for subscript in ref.subscripts:
        options = _intervals(subscript, scope)
        if options is None:
            options, affine = [((), None)], False
        cases = [
            AccessPiece(where, (*case.cell, interval))
            for case in cases
            for when, interval in options
            if (where := conjoin(case.where, *when) if when else case.where) is not None
        ]
        if len(options) > 1:
            check_limit("cases", len(cases), "the number of cases of a subscript")
    return tuple(cases), affine


def _intervals(subscript: Expr, scope: Scope) -> list[tuple[Conjunction, Stretch]] | None:
    if not isinstance(subscript, Span):
        value = scope.value(subscript)
        return None if value is None else [(when, (form, form)) for when, form in value]
    if subscript.start is None or subscript.length is None:
        return None
    starts, lengths = scope.value(subscript.start), scope.value(subscript.length)
    if starts is None or lengths is None:
        return None
    return [
        ((*when, *also, length.shifted(-1)), (start, start.plus(length).shifted(-1)))
        for when, start in starts
        for also, length in lengths
    ]
