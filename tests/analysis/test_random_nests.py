"""Seeded random nests in all three languages, compared with a traced run."""

import itertools
import math
import os
from collections import defaultdict

import islpy
import pytest
import sympy

import polyana as pa
from polyana.analysis.memory import memory_dependences
from tests.support.nests import LANGUAGES, RANKS, dependent_pairs, random_nest

SEEDS = range(int(os.environ.get("POLYANA_SEEDS", "25")))
SAMPLE_SIZES = [{"N": 5, "M": 4}, {"N": 2, "M": 7}, {"N": -1, "M": 3}]

every_nest = pytest.mark.parametrize(
    ("language", "seed"), list(itertools.product(LANGUAGES, SEEDS))
)


def read(language, seed):
    nest = random_nest(1000 * LANGUAGES.index(language) + seed, language, plain=seed % 3 == 0)
    return nest, pa.loads(nest.text, format=language)


def kind_of(first, second):
    return "anti" if not first.is_write else "output" if second.is_write else "flow"


def traced(nest, sizes, dataflow):
    """(source, sink, array, kind, depth) -> the distance of each pair, by the pair's indices."""
    found = defaultdict(dict)
    for first, second in dependent_pairs(nest.trace(**sizes)[0], dataflow):
        common = len(set(first.loops) & set(second.loops))
        distance = tuple(b - a for a, b in zip(first.indices[:common], second.indices))
        depth = next((level + 1 for level, gap in enumerate(distance) if gap), None)
        key = first.statement, second.statement, first.cell[0], kind_of(first, second), depth
        found[key][first.indices + second.indices] = distance
    return found


def numbers_of(kernel):
    """The traced statement that each statement is part of: in MLIR, loads lead up to a store."""
    numbers, stores = {}, 0
    for statement in kernel.statements:
        numbers[statement.name] = stores
        stores += any(access.array in RANKS for access in statement.writes)
    return numbers


def analysed(kernel, dataflow=False):
    numbers, found = numbers_of(kernel), defaultdict(list)
    for d in kernel.dependences(dataflow):
        assert d.exact
        source, sink = numbers[d.source.statement], numbers[d.sink.statement]
        if d.array in RANKS and (source != sink or d.depth):
            found[source, sink, d.array, d.kind, d.depth].append(d)
    return found


@every_nest
@pytest.mark.parametrize("dataflow", [False, True])
def test_dependences_at_fixed_sizes_equal_the_trace(language, seed, dataflow):
    nest, kernel = read(language, seed)
    for sizes in SAMPLE_SIZES[: 1 if dataflow else None]:
        expected, found = traced(nest, sizes, dataflow), analysed(kernel.bind(**sizes), dataflow)
        assert found.keys() == expected.keys()
        for key, pairs in expected.items():
            ends = [list(itertools.chain(*x)) for x in zip(*(d.distance for d in found[key]))]
            assert [(min(x), max(x)) for x in ends] == [
                (min(x), max(x)) for x in zip(*pairs.values())
            ]


@pytest.mark.parametrize(("language", "seed"), [("c", 122), ("python", 392)])
def test_dataflow_where_isls_own_analysis_fails(language, seed):
    test_dependences_at_fixed_sizes_equal_the_trace(language, seed, dataflow=True)


@pytest.mark.parametrize("seed", range(12))
def test_dataflow_by_subtraction_alone(monkeypatch, seed):
    def fail(_):
        raise islpy.Error

    monkeypatch.setattr(islpy.UnionAccessInfo, "compute_flow", fail)
    test_dependences_at_fixed_sizes_equal_the_trace("python", seed, dataflow=True)


@every_nest
def test_symbolic_relations_hold_exactly_the_traced_pairs(language, seed):
    nest, kernel = read(language, seed)
    # In C, s is a parameter too when nothing writes it.
    sizes, sized = {"N": 3, "M": 4}, islpy.Set("[N, M, s] -> { : N = 3 and M = 4 and s = 0 }")
    expected, found = traced(nest, sizes, False), analysed(kernel)
    assert expected.keys() <= found.keys()
    for key, dependences in found.items():
        points = []
        for d in dependences:
            for piece in pa.to_isl(d.relation).intersect_params(sized).wrap().get_basic_sets():
                if not piece.is_empty():
                    piece.to_set().foreach_point(points.append)
        assert set(map(coordinates, points)) == expected[key].keys()


def coordinates(point):
    dims = range(point.get_space().dim(islpy.dim_type.set))
    return tuple(point.get_coordinate_val(islpy.dim_type.set, i).to_python() for i in dims)


@every_nest
def test_witnesses_replay(language, seed):
    nest, kernel = read(language, seed)
    for key, dependences in list(analysed(kernel).items())[:6]:
        witness = dependences[0].witness()
        touches = nest.trace(**witness.parameters)[0]
        cell = (witness.array, *witness.cell)
        history = [(t.statement, t.indices, t.is_write) for t in touches if t.cell == cell]
        first = history.index((key[0], witness.source.indices, witness.source.writes))
        assert (key[1], witness.sink.indices, witness.sink.writes) in history[first + 1 :]


@every_nest
def test_the_fast_path_equals_isl(language, seed):
    model = read(language, seed)[1]._model
    assert memory_dependences(model) == memory_dependences(model, fast=False)


@every_nest
def test_trip_counts_equal_the_trace(language, seed):
    nest, kernel = read(language, seed)
    seen = defaultdict(set)

    def facts(name):
        counts = {trips for _, trips in seen[name]}
        return min(counts) if len(counts) == 1 else None, math.gcd(*counts)

    ours = {x.name: (x.constant_trip_count, x.trip_count_divisor) for x in kernel.loops}
    # A few sizes usually show every kind of trip count; the rest need many.
    for grid in ([-3, 0, 1, 4, 7], range(-3, 11), range(-9, 21)):
        for n, m in itertools.product(grid, repeat=2):
            for name, entries in nest.trace(accesses=False, N=n, M=m)[1].items():
                seen[name].update((tuple(values.items()), trips) for values, trips in entries)
        if all(ours[name] == facts(name) for name in seen):
            break
    for name, entries in seen.items():
        assert ours[name] == facts(name)
        formula, entries = kernel.loop(name).trip_count, sorted(entries)
        for values, trips in entries[:: len(entries) // 8 + 1]:
            point = {sympy.Symbol(name, integer=True): value for name, value in values}
            assert formula.subs(point) == trips
