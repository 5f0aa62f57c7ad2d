"""Schedules as users' islpy maps, and from isl's scheduler."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

from polyana.affine.linear import Linear
from polyana.constraints.region import EVERYWHERE, Region
from polyana.constraints.union import PointSet, Relation
from polyana.errors import InvalidArgumentError, UnknownNameError, UnsupportedError
from polyana.isl.context import budgeted, context
from polyana.isl.library import IN, OUT, PARAM, SET, isl
from polyana.isl.matrices import from_set, set_space, split, to_map, to_set
from polyana.isl.regions import conjunctions
from polyana.isl.schedule_pairs import Timed, form_of, name_of
from polyana.isl.values import smallest_in

Cases = Sequence[tuple[Region, Sequence[Linear]]]
"""The times of a statement, each with the region of the instances that it is for."""


def to_schedule_map(statements: Sequence[tuple[str, Timed]], parameters: Sequence[str]) -> Any:
    """A union map in islpy's default context, with the user's names."""
    space = isl.Space.params_alloc(isl.DEFAULT_CONTEXT, len(parameters))
    for position, parameter in enumerate(parameters):
        space = space.set_dim_name(PARAM, position, parameter)
    result = isl.UnionMap.empty(space)
    for name, timed in statements:
        pairs = _pairs(timed)
        own = split(
            to_set(pairs, space.set_from_params().add_dims(SET, pairs.num_dims)),
            timed.domain.num_dims,
        )
        for position, index in enumerate(timed.domain.dim_names):
            own = own.set_dim_name(IN, position, index)
        result = result.union(isl.UnionMap.from_map(own.set_tuple_name(IN, name)))
    return result


@budgeted()
def _pairs(timed: Timed) -> PointSet:
    return from_set(timed.graph().wrap().flatten())


@budgeted()
def from_schedule_map(
    given: object, domains: Mapping[str, PointSet], parameters: Sequence[str]
) -> dict[str, Cases]:
    """The time of each statement under a user's map, its text, or an `islpy.Schedule`."""
    maps: list[isl.Map] = []
    _as_union_map(given).foreach_map(maps.append)
    found: dict[str, list[isl.Map]] = {}
    for part in maps:
        name = part.get_tuple_name(IN) if part.has_tuple_name(IN) else ""
        if name not in domains:
            raise UnknownNameError("statement", name, domains)
        found.setdefault(str(name), []).append(part)
    return {
        name: _time(name, [_ours(x, name, domain, parameters) for x in found.get(name, ())], domain)
        for name, domain in domains.items()
    }


def _as_union_map(given: object) -> isl.UnionMap:
    if isinstance(given, str):
        try:
            if given.strip().endswith("}") and given.count("}") == 1:  # isl ignores what follows
                return isl.UnionMap(given)
        except isl.Error:
            pass
        raise InvalidArgumentError(f"isl cannot read this as a map: {given!r}")
    if isinstance(given, isl.Schedule):
        return given.get_map()
    if isinstance(given, isl.BasicMap):
        given = isl.Map.from_basic_map(given)
    if isinstance(given, isl.Map):
        return isl.UnionMap.from_map(given)
    if isinstance(given, isl.UnionMap):
        return given
    raise InvalidArgumentError(f"expected an islpy map or schedule, not {type(given).__name__}")


def _ours(part: isl.Map, name: str, domain: PointSet, parameters: Sequence[str]) -> isl.Map:
    """The map in our own context and space, on the statement's instances."""
    if part.dim(IN) != domain.num_dims:
        raise InvalidArgumentError(
            f"{name} has {domain.num_dims} indices, and the map gives it {part.dim(IN)}"
        )
    space = isl.Space.params_alloc(part.get_ctx(), len(parameters))
    for position, parameter in enumerate(parameters):
        space = space.set_dim_name(PARAM, position, parameter)
    part = part.drop_unused_params().align_params(space)
    if part.dim(PARAM) > len(parameters):
        raise UnknownNameError("parameter", part.get_dim_name(PARAM, len(parameters)), parameters)
    pairs = to_set(from_set(part.wrap().flatten()))
    return split(pairs, domain.num_dims).intersect_domain(to_set(domain))


def _time(name: str, parts: Sequence[isl.Map], domain: PointSet) -> Cases:
    instances = to_set(domain)
    length = max((part.dim(OUT) for part in parts), default=0)
    times = isl.Map.from_domain_and_range(
        instances, isl.Set.empty(set_space(length, domain.num_symbols))
    )
    for part in parts:
        while part.dim(OUT) < length:
            part = part.add_dims(OUT, 1).fix_val(OUT, part.dim(OUT), 0)
        times = times.union(part)
    several = times.subtract(times.lexmin()) if times.wrap().is_bounded() else times
    lost = instances.subtract(times.domain())
    for fault, points in (("no time", lost), ("several times", several.domain())):
        if (fault == "no time" or not times.is_single_valued()) and (point := smallest_in(points)):
            raise not_once(name, fault, domain, point)
    forms = [_one_form(times, position) for position in range(length)]
    if None not in forms:
        return [(EVERYWHERE, [form for form in forms if form is not None])]
    cases: dict[tuple[Linear, ...], Region] = {}
    pieces: list[tuple[isl.Set, isl.MultiAff]] = []
    times.as_pw_multi_aff().coalesce().foreach_piece(lambda *piece: pieces.append(piece))
    for where, function in pieces:
        time = tuple(form_of(function.get_at(i).floor()) for i in range(length))
        region = conjunctions(where.gist(instances).compute_divs().make_disjoint())
        cases[time] = (*cases.get(time, ()), *region)
    return [(region, list(time)) for time, region in cases.items()]


def not_once(
    name: str, fault: str, domain: PointSet, point: tuple[list[int], list[int]]
) -> InvalidArgumentError:
    """The error for a map that gives this instance no time or several."""
    values = zip((*domain.dim_names, *domain.symbol_names), point[0] + point[1])
    place = ", ".join(f"{x}={value}" for x, value in values)
    return InvalidArgumentError(
        f"every instance must run once, but the map gives {name} {fault}"
        + (f" at {place}" if place else "")
    )


def _one_form(times: isl.Map, position: int) -> Linear | None:
    times = times.project_out(OUT, position + 1, times.dim(OUT) - position - 1)
    times = times.project_out(OUT, 0, position)
    if times.is_empty():
        return Linear()
    for _, function in times.as_pw_multi_aff().get_at(0).get_pieces():
        whole = isl.Map.from_aff(function.floor())
        if times.is_subset(whole):
            return form_of(function.floor())
    return None


_MOST_COEFFICIENT = 20


class Found(NamedTuple):
    """A band of isl's: its members can be permuted, and each gives a time to every unit."""

    members: list[dict[int, Linear]]
    body: list[Found | int]


@budgeted()
def computed_schedule(
    domains: Mapping[int, PointSet], dependences: Sequence[tuple[int, int, Relation]], fuse: bool
) -> list[Found | int]:
    """A legal order of the units, with deep permutable bands and short dependences."""
    sets = {n: to_set(domain).set_tuple_name(f"u{n}") for n, domain in domains.items()}
    instances = reduce(isl.UnionSet.union, map(isl.UnionSet.from_set, sets.values()))
    order = isl.UnionMap.empty(instances.get_space())
    for source, sink, relation in dependences:
        pairs = to_map(relation)
        if _has_long_strides(relation):
            pairs = pairs.remove_divs()
        for side, unit in ((IN, source), (OUT, sink)):
            depth = domains[unit].num_dims  # a unit may hold whole loops
            pairs = pairs.project_out(side, depth, pairs.dim(side) - depth)
            pairs = pairs.set_tuple_name(side, f"u{unit}")
        if source == sink:
            pairs = pairs.subtract(isl.Map.identity(pairs.get_space()))
        order = order.union(isl.UnionMap.from_map(pairs))
    order = order.coalesce()
    ctx = context()
    ctx.set_schedule_serialize_sccs(int(not fuse))
    ctx.set_schedule_maximize_band_depth(1)
    ctx.set_schedule_max_coefficient(_MOST_COEFFICIENT)
    ctx.set_schedule_max_constant_term(_MOST_COEFFICIENT)
    constraints = isl.ScheduleConstraints.on_domain(instances).set_validity(order)
    try:
        root = constraints.set_proximity(order).compute_schedule().get_root()
    except isl.Error as error:
        raise UnsupportedError("isl's scheduler finds no schedule for this kernel") from error
    return _found(root.child(0), sets)


def _has_long_strides(relation: Relation) -> bool:
    """The scheduler can take minutes over a stride that its coefficients are too small to use."""
    return any(
        abs(factor) > _MOST_COEFFICIENT
        for piece in relation.pieces
        for row in (*piece.equalities, *piece.inequalities)
        for factor in row[piece.num_dims + piece.num_symbols : -1]
    )


def _found(node: isl.ScheduleNode, sets: Mapping[int, isl.Set]) -> list[Found | int]:
    kind, present = name_of(node.get_type()), node.get_universe_domain()
    units = [n for n, x in sets.items() if not present.extract_set(x.get_space()).is_empty()]
    if kind == "leaf":
        return list(units)
    inner = [x for i in range(node.n_children()) for x in _found(node.child(i), sets)]
    if kind != "band":
        return inner
    members = []
    for position in range(node.band_n_member()):
        times = node.band_get_partial_schedule().get_at(position)
        spaces = {n: sets[n].get_space().from_domain().add_dims(OUT, 1) for n in units}
        pieces = {n: times.extract_pw_aff(space).get_pieces() for n, space in spaces.items()}
        members.append({n: form_of(x[0][1]) if x else Linear() for n, x in pieces.items()})
    return [Found(members, inner)]
