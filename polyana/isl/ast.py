"""Loops that visit instances in the order of a schedule, from isl's generator, as plain data."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from typing import Any, NamedTuple

from polyana.affine.linear import Linear
from polyana.constraints.union import PointSet
from polyana.errors import UnsupportedError
from polyana.isl.context import budgeted, context
from polyana.isl.library import IN, OUT, SET, isl
from polyana.isl.matrices import to_set, value
from polyana.isl.schedule_pairs import affine, graph, name_of

Term = int | str | tuple[Any, ...]
"""A number, an iterator `c<number>`, a parameter `p<position>`, or an operator with operands."""

_MOST_CASES = 3
_OPERATORS = {
    **{"and_": "and", "and_then": "and", "or_": "or", "or_else": "or", "max": "max", "min": "min"},
    **{"minus": "neg", "add": "+", "sub": "-", "mul": "*", "cond": "select", "select": "select"},
    **{"div": "floordiv", "fdiv_q": "floordiv", "pdiv_q": "floordiv"},
    **{"pdiv_r": "mod", "zdiv_r": "mod", "eq": "==", "le": "<=", "lt": "<", "ge": ">=", "gt": ">"},
}


class Band(NamedTuple):
    """One loop of a schedule: a time for each unit in it, and what it holds in order.

    `style` is isl's, such as "separate". A loop with `copies` takes only those times, and
    is written out. Iterations in which `offsets` take both 0 and `last_offset` get their own code.
    """

    times: dict[int, Linear]
    body: tuple[Band | int, ...]
    style: str = "atomic"
    copies: range | None = None
    offsets: dict[int, Linear] | None = None
    last_offset: int = 0


class For(NamedTuple):
    """A loop for the band at `depth`. With no `last`, its iterator takes only the first value."""

    depth: int
    iterator: str
    first: Term
    last: Term | None
    step: int
    body: tuple[Code, ...]


class Branch(NamedTuple):
    condition: Term
    body: tuple[Code, ...]
    orelse: tuple[Code, ...]


class Call(NamedTuple):
    unit: int
    indices: tuple[Term, ...]


Code = For | Branch | Call


@budgeted()
def generate(root: Band | int, domains: dict[int, PointSet], assumed: PointSet) -> tuple[Code, ...]:
    """Code for the units under `root`. What has one time in a loop stays in one iteration."""
    ctx = context()
    ctx.set_ast_build_scale_strides(0)  # an index keeps its meaning
    ctx.set_ast_build_group_coscheduled(1)
    ctx.set_ast_build_atomic_upper_bound(1)
    ctx.set_ast_build_detect_min_max(1)
    sets = {unit: to_set(x).coalesce().set_tuple_name(f"u{unit}") for unit, x in domains.items()}
    top = isl.ScheduleNode.from_domain(_instances(sets)).child(0)
    build = isl.AstBuild.from_context(to_set(assumed).params())
    for tree, last in ((root, False), (_without_options(root), True)):
        with suppress(_CircularBoundError):
            schedule = _insert(top, (tree,), sets, ()).get_schedule()
            code = _code(build.node_from_schedule(schedule), 0)
            # One loop over a ragged union has bounds by cases; if many, several loops read better.
            if last or _mentions(code, "select") <= _MOST_CASES:
                return code
    raise UnsupportedError("isl generates no valid loop bounds for this schedule")


class _CircularBoundError(Exception):
    """With options on a loop that has a stride, isl may bound an iterator by itself."""


def _without_options(node: Band | int) -> Band | int:
    if isinstance(node, int):
        return node
    return Band(node.times, tuple(map(_without_options, node.body)), "default", node.copies)


def _mentions(term: object, name: str) -> int:
    return sum(_mentions(x, name) for x in term) if isinstance(term, tuple) else term == name


def _units(node: Band | int) -> list[int]:
    return [node] if isinstance(node, int) else list(node.times)


def _instances(sets: dict[int, isl.Set]) -> isl.UnionSet:
    return reduce(isl.UnionSet.union, map(isl.UnionSet.from_set, sets.values()))


def _at_time(band: Band, time: int, sets: dict[int, isl.Set]) -> dict[int, isl.Set]:
    gaps = {n: affine(form.shifted(-time), sets[n].get_space()) for n, form in band.times.items()}
    return {
        n: sets[n].intersect(isl.Set.from_basic_set(x.zero_basic_set())) for n, x in gaps.items()
    }


def _sequence(
    place: isl.ScheduleNode,
    parts: Sequence[tuple[Sequence[Band | int], dict[int, isl.Set]]],
    outer: tuple[Band, ...],
) -> isl.ScheduleNode:
    filters = isl.UnionSetList.alloc(context(), len(parts))
    for _, sets in parts:
        filters = filters.add(_instances(sets))
    place = place.insert_sequence(filters)
    for position, (body, sets) in enumerate(parts):
        place = _insert(place.child(position).child(0), body, sets, outer).parent().parent()
    return place


def _insert(
    place: isl.ScheduleNode,
    body: Sequence[Band | int],
    sets: dict[int, isl.Set],
    outer: tuple[Band, ...],
) -> isl.ScheduleNode:
    if len(body) > 1:
        return _sequence(
            place, [((node,), {n: sets[n] for n in _units(node)}) for node in body], outer
        )
    (band,) = body
    if isinstance(band, int):
        return place
    if band.copies:
        # isl's own unrolling gives up when it cannot see the bound.
        copies = [(band.body, _at_time(band, time, sets)) for time in band.copies]
        found = [copy for copy in copies if not _instances(copy[1]).is_empty()]
        return _sequence(place, found, (*outer, band)) if found else place
    times = [
        isl.UnionPwAff.from_aff(affine(form, sets[unit].get_space()))
        for unit, form in band.times.items()
    ]
    partial = isl.MultiUnionPwAff.from_union_pw_aff(reduce(isl.UnionPwAff.union_add, times))
    # An iterator's number does not tell its band, since isl adds dims when it aligns strides.
    place = place.insert_mark(isl.Id(f"d{len(outer)}", context=context())).child(0)
    place = place.insert_partial_schedule(partial)
    if band.offsets:
        place = place.band_set_ast_build_options(_whole_groups((*outer, band), sets))
    place = place.band_member_set_ast_loop_type(0, getattr(isl.ast_loop_type, band.style))
    return _insert(place.child(0), band.body, sets, (*outer, band)).parent().parent()


def _whole_groups(bands: tuple[Band, ...], sets: dict[int, isl.Set]) -> isl.UnionSet:
    """The option that isolates the iterations of the last band with both ends of a group."""
    offsets, depth = bands[-1].offsets or {}, len(bands)
    images = [
        graph(sets[unit], [*(band.times[unit] for band in bands), offset]).range()
        for unit, offset in offsets.items()
    ]
    first, last = (
        reduce(isl.Set.union, images).fix_val(SET, depth, value(end)).project_out(SET, depth, 1)
        for end in (0, bands[-1].last_offset)
    )
    whole = isl.Map.from_range(first.intersect(last).coalesce()).move_dims(IN, 0, OUT, 0, depth - 1)
    return isl.UnionSet.from_set(whole.wrap().set_tuple_name("isolate"))


def _code(node: isl.AstNode, depth: int) -> tuple[Code, ...]:
    kind = name_of(node.get_type())
    if kind == "mark":
        return _code(node.mark_get_node(), int(str(node.mark_get_id().get_name())[1:]))
    if kind == "block":
        children = node.block_get_children()
        return tuple(x for i in range(len(children)) for x in _code(children.get_at(i), depth))
    if kind == "if_":
        orelse = _code(node.if_get_else_node(), depth) if node.if_has_else_node() else ()
        return (Branch(_term(node.if_get_cond()), _code(node.if_get_then_node(), depth), orelse),)
    if kind == "user":
        name, *indices = _operands(node.user_get_expr())
        return (Call(int(str(name)[1:]), tuple(indices)),)
    iterator = str(_term(node.for_get_iterator()))
    first, body = _term(node.for_get_init()), _code(node.for_get_body(), depth)
    if _mentions(first, iterator):
        raise _CircularBoundError
    if node.for_is_degenerate():
        return (For(depth, iterator, first, None, 1, body),)
    test, step = _term(node.for_get_cond()), _term(node.for_get_inc())
    assert isinstance(test, tuple) and test[0] in ("<", "<=") and isinstance(step, int)
    if _mentions(test[2], iterator):
        raise _CircularBoundError
    return (
        For(depth, iterator, first, test[2] if test[0] == "<=" else ("-", test[2], 1), step, body),
    )


def _operands(expr: isl.AstExpr) -> list[Term]:
    return [_term(expr.op_get_arg(i)) for i in range(expr.op_get_n_arg())]


def _term(expr: isl.AstExpr) -> Term:
    kind = name_of(expr.get_type())
    if kind == "int":
        return int(expr.int_get_val().to_python())
    if kind == "id":
        return str(expr.id_get_id().get_name())
    return _OPERATORS[name_of(expr.op_get_type())], *_operands(expr)


@budgeted()
def extremes(domains: Sequence[PointSet], position: int) -> tuple[Term, Term] | None:
    """Bounds on one dim over the parameters, wherever there is a point; None if it has none."""
    parts = [to_set(x) for x in domains]
    parts = [x.project_out(SET, position + 1, x.dim(SET) - position - 1) for x in parts]
    values = reduce(isl.Set.union, parts).project_out(SET, 0, position)
    values = isl.Set.from_basic_set(values.remove_divs().polyhedral_hull())
    if not values.is_bounded():
        return None
    context().set_ast_build_detect_min_max(1)
    build = isl.AstBuild.from_context(values.params())
    least, greatest = values.dim_min(0).coalesce(), values.dim_max(0).coalesce()
    return _term(build.expr_from_pw_aff(least)), _term(build.expr_from_pw_aff(greatest))
