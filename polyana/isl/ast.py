"""Loops that visit instances in the order of a schedule, from isl's generator, as plain data."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any, NamedTuple

from polyana.affine.expr import Dim
from polyana.affine.linear import Linear
from polyana.constraints.region import EVERYWHERE, Region
from polyana.constraints.union import PointSet
from polyana.errors import UnsupportedError
from polyana.isl.context import budgeted, context
from polyana.isl.library import PARAM, SET, isl
from polyana.isl.matrices import to_set, value
from polyana.isl.schedule_pairs import affine, graph, name_of, restricted

Term = int | str | tuple[Any, ...]
"""A number, an iterator, a parameter `p<position>`, or an operator with operands."""

_MOST_CASES = 3
_OPERATORS = {
    **{"and_": "and", "and_then": "and", "or_": "or", "or_else": "or", "max": "max", "min": "min"},
    **{"minus": "neg", "add": "+", "sub": "-", "mul": "*", "cond": "select", "select": "select"},
    **{"div": "floordiv", "fdiv_q": "floordiv", "pdiv_q": "floordiv"},
    **{"pdiv_r": "mod", "zdiv_r": "mod", "eq": "==", "le": "<=", "lt": "<", "ge": ">=", "gt": ">"},
}


class Band(NamedTuple):
    """One loop of a schedule: a time for each unit in it, and what it holds in order.

    `style` is isl's, such as "separate".
    """

    times: dict[int, Linear]
    body: tuple[Tree, ...]
    style: str = "atomic"


class Versions(NamedTuple):
    """Two schedules for the same units: one for `full` iterations of the loops around, and one for
    the `rest`. Each is generated knowing where it runs, so full ones need no min or max.

    An iteration is full if the `inner` forms take the values of all `corners` in it. Without
    corners, they must take all the values that the units' frames and the loops around allow.
    A test chooses the version, unless the loop around is to be `split` into a loop for each.
    """

    inner: dict[int, Sequence[Linear]]
    full: tuple[Tree, ...]
    rest: tuple[Tree, ...]
    corners: tuple[tuple[int, ...], ...] = ()
    split: bool = False


Tree = Band | Versions | int


class Instances(NamedTuple):
    """The points of a unit. Its `frame` has those of its constraints that make its tiles."""

    domain: PointSet
    frame: Region = EVERYWHERE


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
def generate(
    root: Tree, units: dict[int, Instances], assumed: PointSet, loose: bool = False
) -> tuple[Code, ...]:
    """Code for the units under `root`. isl can be wrong, so the caller must prove it.

    `loose` code ignores the strides and divisions of domains, and so may visit more points.
    """
    ctx = context()
    ctx.set_ast_build_scale_strides(0)  # an index keeps its meaning
    ctx.set_ast_build_group_coscheduled(1)
    ctx.set_ast_build_atomic_upper_bound(1)
    ctx.set_ast_build_detect_min_max(1)
    sets = {unit: to_set(x.domain).coalesce() for unit, x in units.items()}
    known = to_set(assumed).params()
    if loose:
        sets, known = {n: x.remove_divs() for n, x in sets.items()}, known.remove_divs()
    frames = {unit: x.frame for unit, x in units.items()}
    return _Stage(sets, frames, (), known).code((root,))


def units_in(nodes: Sequence[Tree]) -> Iterator[int]:
    for node in nodes:
        if isinstance(node, int):
            yield node
        else:
            yield from node.times if isinstance(node, Band) else units_in(node.full)


class _Stage:
    """The generation of what lies between one choice of versions and the next.

    The times of the `outer` bands are further parameters here. A choice further in is a unit with
    a negative number, whose instances are the iterations that reach it.
    """

    def __init__(
        self,
        domains: dict[int, isl.Set],
        frames: dict[int, Region],
        outer: tuple[Band, ...],
        known: isl.Set,
    ) -> None:
        self.domains, self.frames, self.outer, self.known = domains, frames, outer, known
        self.sets: dict[int, isl.Set] = {}
        self.choices: dict[int, tuple[Code, ...]] = {}

    def code(self, body: Sequence[Tree]) -> tuple[Code, ...]:
        nodes = self.resolved(body, self.outer)
        if not nodes:
            return ()
        sets = {n: x.set_tuple_name(f"u{n}") for n, x in self.sets.items()}
        top = isl.ScheduleNode.from_domain(_instances(sets.values())).child(0)
        depths = range(len(self.outer), len(self.outer) + _height(nodes))
        build = isl.AstBuild.from_context(self.known).set_iterators(_iterators(depths))
        for styled in (True, False):
            with suppress(_CircularBoundError):
                schedule = _insert(top, nodes, sets, styled).get_schedule()
                code = _code(build.node_from_schedule(schedule), depths.start)
                # One loop over a ragged union has bounds by cases; if many, several read better.
                if not styled or _mentions(code, "select") <= _MOST_CASES:
                    return self.with_choices(code)
        raise UnsupportedError("isl generates no valid loop bounds for this schedule")

    def resolved(self, body: Sequence[Tree], bands: tuple[Band, ...]) -> tuple[Tree, ...]:
        """The nodes, with units in place of choices."""
        nodes: list[Tree] = []
        for node in body:
            if isinstance(node, int):
                self.sets[node] = self.instances(node)
                nodes.append(node)
            elif isinstance(node, Versions):
                nodes += self.choice(node, bands)
            elif inner := self.resolved(node.body, (*bands, node)):
                own = Linear.atom(Dim(len(bands) - len(self.outer)))
                times = {n: node.times.get(n, own) for n in units_in(inner)}
                is_split = len(node.body) == 1 and isinstance(node.body[0], Versions)
                is_split = is_split and len(inner) == 2 and all(n < 0 for n in times)
                nodes.append(Band(times, inner, "separate" if is_split else node.style))
        return tuple(nodes)

    def instances(self, unit: int) -> isl.Set:
        if not self.outer:
            return self.domains[unit]
        times = graph(self.domains[unit], [band.times[unit] for band in self.outer])
        return _as_parameters(times.reverse().wrap().flatten(), len(self.outer))

    def image(
        self, unit: int, bands: Sequence[Band], forms: Sequence[Linear] = (), ideal: bool = False
    ) -> isl.Set:
        """The times of this stage's bands, and the values of the forms."""
        points = self.domains[unit]
        if ideal:
            points = restricted(isl.Set.from_basic_set(points.affine_hull()), self.frames[unit])
        values = graph(points, [*(band.times[unit] for band in bands), *forms]).range()
        return _as_parameters(values, len(self.outer)).intersect_params(self.known)

    def full_part(self, node: Versions, unit: int, bands: Sequence[Band]) -> isl.Set:
        depth, forms = len(bands) - len(self.outer), node.inner[unit]
        if node.corners:
            values, parts = self.image(unit, bands, forms), []
            for corner in node.corners:
                part = values
                for position, number in enumerate(corner, depth):
                    part = part.fix_val(SET, position, value(number))
                parts.append(part.project_out(SET, depth, len(forms)))
            return reduce(isl.Set.intersect, parts)
        ranges = (_as_parameters(self.image(unit, bands, [x], True), depth) for x in forms)
        tiled = [form for form, values in zip(forms, ranges) if values.is_bounded()]
        actual = self.image(unit, bands, tiled)
        missing = self.image(unit, bands, tiled, True).subtract(actual)
        present, cut = (x.project_out(SET, depth, len(tiled)) for x in (actual, missing))
        return present.subtract(cut)

    def choice(self, node: Versions, bands: tuple[Band, ...]) -> tuple[Tree, ...]:
        images = [_rounded(self.image(unit, bands)) for unit in units_in(node.full)]
        reached = reduce(isl.Set.union, images).intersect_params(self.known).coalesce()
        parts = [self.full_part(node, unit, bands) for unit in node.inner]
        full = reduce(isl.Set.intersect, parts, reached).coalesce()
        rest = reached.subtract(full).coalesce()
        if rest.is_empty() or full.is_empty():
            return self.resolved(node.full if rest.is_empty() else node.rest, bands)

        def version(body: Sequence[Tree], where: isl.Set) -> tuple[Code, ...]:
            return _Stage(self.domains, self.frames, bands, _all_parameters(where)).code(body)

        # Knowing only that one of several tests failed would make the rest longer, not faster.
        first = version(node.full, full)
        second = version(node.rest, rest if rest.n_basic_set() == 1 else reached)
        if node.split and len(bands) > len(self.outer):
            return self.unit_for(full, first), self.unit_for(rest, second)
        build = isl.AstBuild.from_context(_all_parameters(reached))
        test = _term(build.expr_from_set(_all_parameters(full.gist(reached))))
        return (self.unit_for(reached, (Branch(test, first, second),)),)

    def unit_for(self, iterations: isl.Set, code: tuple[Code, ...]) -> int:
        unit = -1 - len(self.choices)
        self.sets[unit], self.choices[unit] = iterations, code
        return unit

    def with_choices(self, code: Sequence[Code]) -> tuple[Code, ...]:
        """The code, in which the call of a choice sets its parameters and runs it."""
        nodes: list[Code] = []
        for node in code:
            if isinstance(node, Branch):
                nodes.append(Branch(node.condition, *map(self.with_choices, node[1:])))
            elif isinstance(node, For):
                nodes.append(node._replace(body=self.with_choices(node.body)))
            elif node.unit >= 0:
                nodes.append(node)
            else:
                body = self.choices[node.unit]
                for position, time in enumerate(node.indices, self.known.dim(PARAM)):
                    body = (For(0, f"p{position}", time, None, 1, body),)
                nodes += body
        return tuple(nodes)


class _CircularBoundError(Exception):
    """With options on a loop that has a stride, isl may bound an iterator by itself."""


def _as_parameters(points: isl.Set, count: int) -> isl.Set:
    """The set with its first dims as further parameters."""
    first = points.dim(PARAM)
    points = points.move_dims(PARAM, first, SET, 0, count)
    for position in range(first, first + count):
        points = points.set_dim_name(PARAM, position, f"p{position}")
    return points


def _all_parameters(points: isl.Set) -> isl.Set:
    return _as_parameters(points, points.dim(SET)).params()


def _rounded(points: isl.Set) -> isl.Set:
    """A superset with the same strides and no other divisions, which loops visit with no tests."""
    return points.remove_divs().intersect(isl.Set.from_basic_set(points.affine_hull()))


def _mentions(term: object, name: str) -> int:
    return sum(_mentions(x, name) for x in term) if isinstance(term, tuple) else term == name


def _instances(sets: Iterable[isl.Set]) -> isl.UnionSet:
    return reduce(isl.UnionSet.union, map(isl.UnionSet.from_set, sets))


def _insert(
    place: isl.ScheduleNode, body: Sequence[Tree], sets: dict[int, isl.Set], styled: bool
) -> isl.ScheduleNode:
    if len(body) > 1:
        filters = isl.UnionSetList.alloc(context(), len(body))
        for node in body:
            filters = filters.add(_instances(sets[unit] for unit in units_in([node])))
        place = place.insert_sequence(filters)
        for position, node in enumerate(body):
            inside = place.child(position).child(0)
            place = _insert(inside, [node], sets, styled).parent().parent()
        return place
    (band,) = body
    if not isinstance(band, Band):
        return place
    # Given one loop at a time, isl can take minutes over what it does at once for a whole nest.
    nest = [band]
    while len(nest[-1].body) == 1 and isinstance(inner := nest[-1].body[0], Band):
        nest.append(inner)
    members = (_member(x, sets) for x in nest)
    place = place.insert_partial_schedule(reduce(isl.MultiUnionPwAff.flat_range_product, members))
    # One convex set gets one loop in any style, and the default is the quickest.
    if styled and sum(sets[unit].n_basic_set() for unit in band.times) > 1:
        for position, member in enumerate(nest):
            style = getattr(isl.ast_loop_type, member.style)
            place = place.band_member_set_ast_loop_type(position, style)
    return _insert(place.child(0), nest[-1].body, sets, styled).parent()


def _member(band: Band, sets: dict[int, isl.Set]) -> isl.MultiUnionPwAff:
    times = (affine(form, sets[unit].get_space()) for unit, form in band.times.items())
    joined = reduce(isl.UnionPwAff.union_add, map(isl.UnionPwAff.from_aff, times))
    return isl.MultiUnionPwAff.from_union_pw_aff(joined)


def _height(body: Sequence[Tree]) -> int:
    return max((1 + _height(node.body) for node in body if isinstance(node, Band)), default=0)


def _iterators(depths: range) -> isl.IdList:
    """Named for their bands. isl's own numbers shift, since it adds dims when it aligns strides."""
    names = (isl.Id(f"d{depth}", context=context()) for depth in depths)
    return reduce(isl.IdList.add, names, isl.IdList.alloc(context(), len(depths)))


def _code(node: isl.AstNode, depth: int) -> tuple[Code, ...]:
    kind = name_of(node.get_type())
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
    depth = int(iterator[1:]) if iterator.startswith("d") else depth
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
    hull = isl.Set.from_basic_set(values.remove_divs().polyhedral_hull())
    if hull.is_empty():
        return 0, 0
    if hull.is_bounded():
        return _ends(hull)
    # Pieces that different parameters bound, as `max(N, M)` does, have no hull with a bound.
    pieces = [isl.Set.from_basic_set(x) for x in values.remove_divs().get_basic_sets()]
    if not all(piece.is_bounded() for piece in pieces):
        return None
    least, greatest = zip(*(_ends(piece) for piece in pieces if not piece.is_empty()))
    return reduce(lambda *x: ("min", *x), least), reduce(lambda *x: ("max", *x), greatest)


def _ends(values: isl.Set) -> tuple[Term, Term]:
    context().set_ast_build_detect_min_max(1)
    build = isl.AstBuild.from_context(values.params())
    least, greatest = values.dim_min(0).coalesce(), values.dim_max(0).coalesce()
    return _term(build.expr_from_pw_aff(least)), _term(build.expr_from_pw_aff(greatest))
