"""The cells that one statement reads and writes."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from polyana.analysis.model import AccessModel, AccessPiece, StatementModel, Stretch
from polyana.analysis.regions import dim_form
from polyana.budget import check_limit
from polyana.constraints.region import EVERYWHERE, Conjunction, Region, conjoin, intersect
from polyana.ir.expressions import Cast, Expr, Op, Opaque, Ref, Span, children
from polyana.ir.piecewise import Scope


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
    scope = statement.scope
    reads: dict[tuple[Ref, bool], Use] = {}
    writes: dict[tuple[Ref, bool], Use] = {}

    def touch(ref: Ref, is_write: bool, use: Use, around: Use) -> None:
        for subscript in ref.subscripts:
            visit(subscript, around)
        uses = writes if is_write else reads
        known = uses.setdefault((ref, is_write), use)
        if known is not use and known != _ALWAYS:
            both = Use(
                tuple(dict.fromkeys(known.region + use.region)), known.certain and use.certain
            )
            uses[ref, is_write] = use if use == _ALWAYS else both

    def only_if(condition: Expr, holds: bool, use: Use) -> Use:
        region, exact = scope.region(condition, holds)
        return Use(intersect(use.region, region), use.certain and exact)

    def visit(expr: Expr, use: Use) -> None:
        if isinstance(expr, Ref):
            touch(expr, False, use, use)
        elif isinstance(expr, Op):
            if expr.name == "select":
                condition, then, otherwise = expr.operands
                visit(condition, use)
                visit(then, only_if(condition, True, use))
                visit(otherwise, only_if(condition, False, use))
                return
            for operand in expr.operands:
                visit(operand, use)
                if expr.name in ("and", "or"):
                    use = only_if(operand, expr.name == "and", use)
        elif isinstance(expr, Opaque):
            for operand in expr.operands:
                visit(operand, use)
            effect = Use(use.region, use.certain and expr.exact)
            for is_write, refs in ((False, expr.reads), (True, expr.writes)):
                for ref in refs:
                    touch(ref, is_write, effect, use)
        elif isinstance(expr, Cast | Span):
            for part in children(expr):
                visit(part, use)

    for expr in tested + statement.node.values:
        visit(expr, _ALWAYS)
    for target in statement.node.targets:
        touch(target, True, _ALWAYS, _ALWAYS)
    return reads | writes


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
