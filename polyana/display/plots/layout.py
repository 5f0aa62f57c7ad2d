"""Where a plan puts each instance in a picture, and which slice shows the most."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from itertools import combinations
from typing import NamedTuple

from polyana.affine.linear import Linear
from polyana.display.plots.instances import Instances
from polyana.display.plots.request import check_coordinates
from polyana.transform.plan import Plan, Row

_LONGEST = 15

Place = tuple[int | None, ...]
"""A value for each column; None where the statement is in no loop of that column."""


class Layout(NamedTuple):
    """A column is an axis that the picture could have, with the indices that share it.

    Tile loops are no columns: `tiles` names each instance's tile, or is `()` outside any. `rows`
    has the position of each instance's row in the plan.
    """

    columns: list[list[str]]
    places: list[Place]
    tiles: list[tuple[object, ...]]
    rows: list[int]

    def label(self, column: int) -> str:
        return " / ".join(self.columns[column])

    def column_of(self, index: str) -> int | None:
        return next((i for i, names in enumerate(self.columns) if index in names), None)


def layout_of(plan: Plan, instances: Instances) -> Layout:
    """Give each loop a column.

    Loops with one index name share a column. The others take a free one, the deepest first.
    """
    loops, rows = [_loops(plan, row) for row in plan.rows], instances.rows(plan)
    columns: list[list[str]] = []
    slots = {}
    for number, (indices, _) in sorted(enumerate(loops), key=lambda entry: -len(entry[1][0])):
        slots[number] = _slots(list(indices), columns)
    values = instances.evaluate(rows, [list(indices.values()) for indices, _ in loops])
    check_coordinates(values)
    numbers = instances.evaluate(rows, [list(tiles.values()) for _, tiles in loops])
    places, tiles = [], []
    for row, point, tile in zip(rows, values, numbers):
        by_column = dict(zip(slots[row], point))
        places.append(tuple(map(by_column.get, range(len(columns)))))
        tiles.append(tuple[object, ...](zip(loops[row][1], tile)))
    return Layout(columns or [[""]], places if columns else [(None,)] * len(places), tiles, rows)


def _loops(plan: Plan, row: Row) -> tuple[dict[str, Linear], dict[str, Linear]]:
    """The row's values by index name, and those of its tile loops by loop name."""
    indices: dict[str, Linear] = {}
    tiles = {}
    axes = [plan.axes[name] for name in row.loops]
    for name, axis, value in zip(row.loops, axes, row.values):
        tiled = re.fullmatch(r"(.+)_tile\d*", axis.variable)
        if axis.jam in indices:
            downward = any(x.downward for x in axes if x.variable == axis.jam)
            indices[axis.jam] = indices[axis.jam].plus(value, -1 if downward else 1)
        elif tiled and any(
            x.variable.rstrip("0123456789") == tiled[1].rstrip("0123456789") for x in axes
        ):
            tiles[name] = value
        else:
            indices[name if axis.variable in indices else axis.variable] = value
    return indices, tiles


def _slots(indices: Sequence[str], columns: list[list[str]]) -> list[int]:
    """A different column for each index. `columns` gains what it lacks."""
    slots: dict[str, int] = {}
    for index in indices:
        named = (i for i, names in enumerate(columns) if index in names and i not in slots.values())
        if (column := next(named, None)) is not None:
            slots[index] = column
    for index in indices:
        if index not in slots:
            slots[index] = min(set(range(len(columns) + 1)) - set(slots.values()))
            columns += [[] for _ in range(slots[index] + 1 - len(columns))]
            columns[slots[index]].append(index)
    return [slots[index] for index in indices]


class Slice(NamedTuple):
    """The columns along the axes, and values for others."""

    shown: tuple[int, ...]
    values: dict[int, int]

    def holds(self, place: Place) -> bool:
        return all(place[column] in (None, value) for column, value in self.values.items())


def best_slice(
    layout: Layout,
    choices: Iterable[tuple[int, ...]],
    arrows: Collection[tuple[int, int]],
    violated: Collection[tuple[int, int]],
    witness: tuple[int, int] | None,
) -> Slice:
    """The slice to draw: one with a violation, then the witness, then the most to see."""
    points = [(i, i) for i in range(len(layout.places))]
    best, most = None, (False, False, -1, -1)
    for shown in choices:
        hidden = [column for column in range(len(layout.columns)) if column not in shown]
        keys = [tuple(place[column] for column in hidden) for place in layout.places]
        tallies = [
            _tally(keys, pairs)
            for pairs in (violated, [witness] if witness else [], arrows, points)
        ]
        masks = {tuple(x is None for x in key) for tally in tallies for key in tally}
        fewest = min((key.count(None) for key in keys), default=0)
        for key in dict.fromkeys(x for x in keys if x.count(None) == fewest) or [()]:
            parts = {tuple(None if gap else x for x, gap in zip(key, mask)) for mask in masks}
            faults, named, *rest = (sum(tally[part] for part in parts) for tally in tallies)
            if (score := (faults > 0, named > 0, rest[0], rest[1])) > most:
                values = {column: x for column, x in zip(hidden, key) if x is not None}
                best, most = Slice(shown, values), score
    assert best is not None
    return best


def _tally(keys: Sequence[Place], pairs: Iterable[tuple[int, int]]) -> Counter[Place]:
    """How many pairs lie in each slice. A statement outside a loop is in all of its slices."""
    tally: Counter[Place] = Counter()
    for (a, b), count in Counter((keys[source], keys[sink]) for source, sink in pairs).items():
        if all(x is None or y is None or x == y for x, y in zip(a, b)):
            tally[tuple(y if x is None else x for x, y in zip(a, b))] += count
    return tally


def around(layout: Layout, members: list[int], pair: tuple[int, int]) -> list[int]:
    """The instances near a pair. Only axes that are too long for readable arrows are cut."""
    for column in range(len(layout.columns)):
        values = {i: x for i in members if (x := layout.places[i][column]) is not None}
        ends = [values[i] for i in pair if i in values]
        if ends and max(values.values()) - min(values.values()) > _LONGEST:
            near = range(min(ends) - _LONGEST // 3, max(ends) + _LONGEST // 3 + 1)
            members = [i for i in members if values.get(i, ends[0]) in near]
    return members


def clearest_columns(
    layout: Layout, members: Sequence[int], like: Sequence[list[str]]
) -> tuple[int, ...]:
    """The columns that tell the most instances apart, and then have the names in `like`."""
    wanted = {name for names in like for name in names}

    def merit(shown: tuple[int, ...]) -> tuple[int, int]:
        distinct = {tuple(layout.places[i][column] for column in shown) for i in members}
        return len(distinct), sum(not wanted.isdisjoint(layout.columns[x]) for x in shown)

    every = range(len(layout.columns))
    return max(combinations(every, min(len(like), len(every))), key=merit)
