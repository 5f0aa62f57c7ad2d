"""Every count of a random nest, against a traced run."""

import random
from collections import Counter, defaultdict

import pytest

import polyana as pa
from tests.support.nests import RANKS, SIZES, dependent_pairs, random_nest
from tests.support.sets import quickly_at

SEEDS = [0, 1, 2, 3, 4, 7, 8, 9, 10, 12]


def runs(seed):
    """The kernel, and the sizes and touches of a few runs."""
    language, rng = ("c", "python")[seed % 2], random.Random(seed)
    nest = random_nest(seed, language)
    sizes = [(0, 0), (7, 6), *((rng.choice(SIZES), rng.choice(SIZES)) for _ in range(3))]
    traces = [({"N": n, "M": m}, nest.trace(N=n, M=m)[0]) for n, m in sizes]
    text = nest.text
    if language == "c":  # an integer argument that is assigned would get a copy and a statement
        text = "long s;\n" + text.replace(", long s)", ")")
    kernel = pa.loads(text, format=language)
    # Where nothing writes the scalar s, it is a parameter.
    return kernel.bind(s=1) if "s" in kernel.parameters else kernel, traces


@pytest.mark.parametrize("seed", SEEDS)
def test_instances_and_operations(seed):
    kernel, traces = runs(seed)
    counts, operations = [s.count for s in kernel.statements], kernel.operations()
    for sizes, touches in traces:
        times = Counter(touch.statement for touch in touches if touch.is_write)
        assert [quickly_at(x, **sizes) for x in counts] == [times[i] for i in range(len(counts))]
        if not kernel._program.bound:  # else some operations are on constants
            assert quickly_at(operations["*"], **sizes) == times.total()
            assert quickly_at(operations["+"], **sizes) == len(touches) - times.total()


@pytest.mark.parametrize("seed", SEEDS)
def test_footprints_and_live_cells(seed):
    kernel, traces = runs(seed)
    for array in {access.array for s in kernel.statements for access in s.reads + s.writes}:
        formulas = [kernel.footprint(array, kind) for kind in ("all", "read", "write")]
        formulas.append(kernel.live_in(array))
        for sizes, touches in traces:
            own = [touch for touch in touches if touch.cell[0] == array]
            read, written = ({t.cell for t in own if t.is_write == w} for w in (False, True))
            first = {touch.cell: touch for touch in reversed(own)}.values()
            expected = [
                *map(len, (read | written, read, written)),
                sum(not t.is_write for t in first),
            ]
            assert [quickly_at(formula, **sizes) for formula in formulas] == expected


@pytest.mark.parametrize("dataflow", [False, True])
@pytest.mark.parametrize("seed", SEEDS[:6])
def test_pairs(seed, dataflow):
    kernel, traces = runs(seed)
    counts = [(d, d.count) for d in kernel.dependences(dataflow)]
    for sizes, touches in traces:
        found = Counter()
        for d, formula in counts:
            found[d.source.statement, d.sink.statement] += quickly_at(formula, **sizes)
        pairs = dependent_pairs(touches, dataflow)
        assert +found == Counter((f"S{a.statement}", f"S{b.statement}") for a, b in pairs)


@pytest.mark.parametrize("seed", SEEDS[:6])
def test_regions_of_iterations_and_tiles(seed):
    kernel, traces = runs(seed)
    loop, size = random.Random(seed).choice(kernel.loops), 1 + seed % 3
    statement = next(s for s in kernel.statements if loop in s.loops)
    array, outer = statement.writes[0].array, [x.name for x in statement.loops[: loop.depth - 1]]
    region = kernel.tile_region({loop.name: size}, array)
    count, box, shape = region.count, region.box, region.buffer_shape
    for sizes, touches in traces:
        tiles = defaultdict(set)
        for touch in touches:
            if loop.name in touch.loops and touch.cell[0] == array:
                *around, index = touch.indices[: loop.depth]
                tiles[(*around, index // size)].add(touch.cell[1:])
        for place, cells in list(tiles.items())[::3]:
            known = {name: sizes[name] for name in kernel.parameters}
            known |= dict(zip([*outer, loop.name + "_tile" * (size > 1)], place))
            assert quickly_at(count, **known) == len(cells)
            for cell in sorted(cells)[:3]:
                assert region.cells.contains(cell, known) and box.contains(cell, known)
        for dim in range(RANKS[array]):
            columns = [[cell[dim] for cell in cells] for cells in tiles.values()]
            spread = max((max(column) - min(column) + 1 for column in columns), default=0)
            assert quickly_at(shape[dim], **sizes) == spread


@pytest.mark.parametrize("seed", SEEDS)
def test_out_of_bounds(seed):
    kernel, traces = runs(seed)
    arrays = {a.array for s in kernel.statements for a in s.reads + s.writes}
    faults = kernel.out_of_bounds({array: [84] * RANKS[array] for array in arrays})
    for fault in faults:
        assert not all(0 <= x < 84 for x in fault.witness.cell)
        assert quickly_at(fault.condition, **fault.witness.parameters)
    for sizes, touches in traces:
        found = {
            (x.statement, x.array, x.is_write) for x in faults if quickly_at(x.condition, **sizes)
        }
        outside = [touch for touch in touches if max(touch.cell[1:], default=0) >= 84]
        assert found == {(f"S{t.statement}", t.cell[0], t.is_write) for t in outside}
