"""Dataflow on one array: the pairs of accesses to a cell with no write between them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from polyana.constraints.union import Relation
from polyana.isl.context import budgeted
from polyana.isl.library import IN, OUT, isl
from polyana.isl.matrices import from_map, set_space, to_map


class Event(NamedTuple):
    """An access: the cells and the time of each instance. Times all have one length."""

    cells: Relation
    time: Relation
    is_write: bool
    overwrites: bool


@budgeted()
def adjacent_pairs(events: Sequence[Event]) -> dict[tuple[int, int], Relation]:
    """By the positions of an earlier and a later event, one of which writes: their pairs."""
    parameters = set_space(0, events[0].cells.num_symbols).params()
    schedule = reads = must_writes = may_writes = isl.UnionMap.empty(parameters)
    for position, event in enumerate(events):
        cells, time = (
            isl.UnionMap.from_map(to_map(part).set_tuple_name(IN, f"e{position}"))
            for part in (event.cells, event.time)
        )
        schedule = schedule.union(time)
        if not event.is_write:
            reads = reads.union(cells)
        elif event.overwrites:
            must_writes = must_writes.union(cells)
        else:
            may_writes = may_writes.union(cells)

    divides = any(_may_divide(event.cells) for event in events)

    def reaching(sinks: isl.UnionMap, sources: isl.UnionMap) -> isl.UnionMap:
        if divides:
            return _by_subtraction(sinks, sources, must_writes, schedule)
        # Only a must-source hides earlier ones, so reads go in as may-sources.
        accesses = isl.UnionAccessInfo.from_sink(sinks).set_schedule_map(schedule)
        accesses = accesses.set_must_source(must_writes).set_may_source(sources)
        try:
            return accesses.compute_flow().get_may_dependence()
        except isl.Error:  # it fails on a few domains with divisions
            return _by_subtraction(sinks, sources, must_writes, schedule)

    found = reaching(reads, may_writes).union(
        reaching(must_writes.union(may_writes), reads.union(may_writes))
    )
    maps: list[isl.Map] = []
    found.foreach_map(maps.append)
    return {
        (_position(pairs, IN), _position(pairs, OUT)): from_map(pairs.align_params(parameters))
        for pairs in maps
    }


def _may_divide(cells: Relation) -> bool:
    """Whether divisions are there, or would come of solving a row for one of its dims.

    `compute_flow` seeks the last writer by a lexicographic maximum over the sinks that have none
    yet. If that set holds one division twice, isl miscounts the divisions that it shares with the
    map, and swaps a column from outside its matrix.
    """
    return any(
        piece.num_locals or any(abs(x) > 1 for x in row[: piece.num_dims])
        for piece in cells.pieces
        for row in piece.equalities + piece.inequalities
    )


def _by_subtraction(
    sinks: isl.UnionMap, sources: isl.UnionMap, writes: isl.UnionMap, schedule: isl.UnionMap
) -> isl.UnionMap:
    """The definition, which is slower: ordered pairs on a cell, less those around a write to it."""

    def ordered(first: isl.UnionMap, second: isl.UnionMap) -> isl.UnionMap:
        # Each instance goes with its cell, since one instance may touch many.
        earlier, later = (cells.domain_map().apply_range(schedule) for cells in (first, second))
        same_cell = first.range_map().apply_range(second.range_map().reverse())
        return same_cell.intersect(earlier.lex_lt_union_map(later))

    sources = sources.union(writes)
    hidden = ordered(sources, writes).apply_range(ordered(writes, sinks))
    return ordered(sources, sinks).subtract(hidden).factor_domain()


def _position(pairs: isl.Map, side: isl.dim_type) -> int:
    return int(str(pairs.get_tuple_name(side))[1:])


@budgeted()
def leads_through(pairs: Relation, first: Relation, second: Relation) -> bool:
    """Whether one of the pairs is a step of `first` followed by a step of `second`."""
    return not to_map(first).apply_range(to_map(second)).is_disjoint(to_map(pairs))
