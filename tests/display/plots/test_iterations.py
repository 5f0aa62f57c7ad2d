import re
from itertools import combinations, product

import pytest
from matplotlib import style
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure

import polyana as pa
from polyana.display.plots.pictures import rendered
from polyana.display.plots.request import Request
from tests.support.external import EXAMPLES
from tests.support.views import arrows, drawn, example, labels, plot, points, rounded

HEAT, SEIDEL = example("heat_1d.c"), example("gauss_seidel.c")
GRID = set(product(range(4), range(1, 5)))
FLOWS = {(p, q) for p in GRID for q in GRID if q[0] == p[0] + 1 and abs(q[1] - p[1]) <= 1}


def heat(value, **options):
    return plot(value, steps=4, n=6, **options)


def shades(ax):
    (dots,) = drawn(ax, "points")
    return dict(zip(rounded(dots.get_offsets()), dots.get_array()))


def test_instances_and_arrows():
    ax = heat(HEAT)
    assert points(ax) == GRID and arrows(ax, "flow") == FLOWS
    assert labels(ax) == ["flow", "S0, line 7"]


def test_kinds_and_dataflow():
    k = pa.loads("def f(A, s):\n for i in range(3):\n  s[0] = A[i + 1]\n  A[i] = 0", "python")
    steps = {((0, 0), (1, 0)), ((1, 0), (2, 0))}
    assert arrows(plot(k), "output") == steps
    assert arrows(plot(k, dataflow=False), "output") == {*steps, ((0, 0), (2, 0))}
    ax = plot(k, kinds="anti")
    assert arrows(ax, "anti") == steps and not drawn(ax, "output")


def test_statements_differ_in_marker_colour_and_place():
    first, second = drawn(plot(example("jacobi_2d.c")), "points")
    assert first.get_facecolor().tolist() != second.get_facecolor().tolist()
    assert len(first.get_paths()[0]) != len(second.get_paths()[0])
    assert set(map(tuple, first.get_offsets())).isdisjoint(map(tuple, second.get_offsets()))


def test_deep_nests_are_sliced_where_there_are_arrows():
    ax = plot(example("matmul_update.c"), n=3)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("i", "k") and "slice j=0" in ax.get_title()
    assert arrows(ax, "flow") == {((i, k), (i, k + 1)) for i in range(3) for k in range(2)}
    assert plot(SEIDEL, dims=["t", "i", "j"]).name == "3d"


def test_wavefronts_and_order():
    sweep = plot(SEIDEL, t=0, n=5, color="wavefront")
    assert shades(sweep) == {(i, j): i + j - 2 for i, j in product((1, 2, 3), repeat=2)}
    before, after = heat(HEAT.schedule().reverse("x"), color="order").figure.axes
    assert shades(before) == {(t, x): 4 * t + x - 1 for t, x in GRID}
    assert shades(after) == {(t, x): 4 * t + 4 - x for t, x in GRID}
    assert shades(heat(HEAT.schedule().parallelize("x"), color="order")) == {p: p[0] for p in GRID}


def test_violations_are_red_in_both_panels():
    before, after = heat(HEAT.schedule().tile({"t": 2, "x": 2})).figure.axes

    def time(point):
        return point[0] // 2, point[1] // 2, *point

    wrong = {(p, q) for p, q in FLOWS if time(p) > time(q)}
    for ax in (before, after):
        assert arrows(ax, "flow, violated") == wrong != set()
        assert arrows(ax, "flow") == FLOWS - wrong
    red, green, blue = to_rgb(drawn(after, "flow, violated")[0].get_color()[0])
    assert red > 0.8 > 0.2 > green + blue
    assert "illegal" in after.get_title() and not drawn(before, "tiles")


def test_a_legal_schedule_moves_the_points_and_shades_the_tiles():
    ax = heat(HEAT.schedule().skew("x", by="t").tile({"t": 2, "x": 2}))
    assert points(ax) == {(t, t + x) for t, x in GRID} and not drawn(ax, "flow, violated")
    tiles = drawn(ax, "tiles")[0].get_paths()
    held = [{p for p in points(ax) if tile.contains_point(p)} for tile in tiles]
    assert sum(map(len, held)) == len(GRID)
    assert all(len({(t // 2, x // 2) for t, x in tile}) == 1 for tile in held)


def test_a_parallel_loop_violates_what_it_carries_unless_excused():
    k = example("matmul_update.c")
    assert len(arrows(plot(k.schedule().parallelize("k"), n=3), "flow, violated")) == 6
    ax = plot(k.schedule().parallelize("k", reductions=True), n=3)
    assert len(arrows(ax, "flow")) == 6 and not drawn(ax, "flow, violated")


@pytest.mark.parametrize("size", [32, 128])
def test_defaults_reach_the_fault_of_large_tiles(size):
    ax = plot(SEIDEL.schedule().tile(dict.fromkeys("tij", size)))
    assert ((0, size), (1, size - 1)) in arrows(ax, "flow, violated")
    assert len(points(ax)) < 100 and "near a violation" in ax.figure.axes[0].get_title()


def test_sizes_that_hide_the_fault_do_not_read_as_legal():
    title = heat(HEAT.schedule().tile({"t": 32, "x": 32})).get_title()
    assert "illegal" in title and "no arrow here is violated" in title


def test_a_singular_matrix_gives_its_reason():
    ax = heat(HEAT.schedule().transform(["t", "x"], [[1, 1], [1, 1]]))
    assert "singular" in ax.get_title() and len(points(ax)) == 7


def test_inexact_arrows_are_labelled():
    assert "flow, may be violated" in labels(plot(example("histogram.py").schedule().reverse("i")))
    assert "possible flow" in labels(plot(example("histogram.py")))


def test_one_dependence_and_given_axes():
    dependence = next(d for d in HEAT.dependences() if d.distance == ((1, 1), (0, 0)))
    assert arrows(heat(dependence), "flow") == {(p, q) for p, q in FLOWS if p[1] == q[1]}
    left, right, alone = Figure().subplots(1, 3)
    swapped = HEAT.schedule().interchange("t", "x")
    assert heat(swapped, ax=(left, right)) is right and heat(swapped, ax=alone) is alone
    assert points(left) == GRID and points(right) == points(alone) == {(x, t) for t, x in GRID}


def test_unroll_and_jam_keeps_the_points_in_place():
    assert points(heat(HEAT.schedule().unroll_and_jam("t", 2))) == GRID


def test_refusals_and_empty_spaces():
    with pytest.raises(pa.LimitError, match="too many points"):
        plot(SEIDEL, steps=1000, n=10**9)
    with pytest.raises(pa.LimitError, match="101 statements"):
        plot(pa.loads("def f(N, A):\n for i in range(N):\n" + "  A[i] = 0\n" * 101, "python"))
    with pytest.raises(pa.InvalidArgumentError, match="rule out"):
        plot(HEAT.assume("n >= 10"), n=5)
    with pytest.raises(pa.UnknownNameError, match="steps, n"):
        plot(HEAT, N=5)
    assert "nothing runs" in plot(SEIDEL, n=0, color="order").get_title()


@pytest.mark.parametrize("name", ["cholesky.c", "histogram.py", "bit_reversal.mlir"])
def test_no_text_is_clipped_or_overlaps(name):
    figure = plot(pa.load(EXAMPLES / name).auto_schedule(tile=2), color="order").figure
    figure.draw_without_rendering()
    boxes = [ax.get_tightbbox() for ax in figure.axes]
    assert all(figure.bbox.contains(*box.p0) and figure.bbox.contains(*box.p1) for box in boxes)
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_the_witness_is_circled():
    verdict = HEAT.schedule().tile({"t": 3, "x": 3}).check()
    (rings,) = drawn(heat(verdict), "witness")
    ends = [verdict.witness.source.indices, verdict.witness.sink.indices]
    assert rounded(rings.get_offsets()) == ends
    text = "def f(N, s, A):\n for i in range(N):\n  A[i + s] = A[i]"  # it needs its own s
    assert drawn(plot(pa.loads(text, "python").schedule().reverse("i")), "witness")


def test_each_piece_of_a_split_statement_has_its_own_place():
    ax = heat(HEAT.schedule().split("x", "x < 3").shift("x.1", 2))
    assert points(ax) == set(product(range(4), [1, 2, 5, 6])) and "S0.1, line 7" in labels(ax)


def test_a_named_tile_size_takes_a_value():
    ax = heat(HEAT.assume("n >= 3").schedule().tile({"t": "Tt"}), Tt=2)
    assert len(drawn(ax, "tiles")[0].get_paths()) == 2
    assert "legal, assuming n >= 3" in ax.get_title() and "Tt=2" in ax.get_title()


def test_dependences_that_copies_remove_are_not_violated():
    text = "def f(N, A, t):\n for i in range(N):\n  for j in range(N):\n   t[0] = A[i, j]\n"
    k = pa.loads(text + "   A[i, j] = t[0] * t[0]", "python")
    assert any("violated" in x for x in labels(plot(k.schedule().reverse("j"), N=3)))
    ax = plot(k.schedule().privatize("t").reverse("j"), N=3)
    assert "after: legal" in ax.get_title() and not any("violated" in x for x in labels(ax))
    assert points(ax) == set(product(range(3), repeat=2))


def test_points_and_titles_show_on_a_dark_background():
    with style.context("dark_background"):
        ax, picture = heat(HEAT), rendered(HEAT, Request({}), "svg")
    (dots,) = drawn(ax, "points")
    assert sum(to_rgb(ax.get_facecolor())) == 0 and dots.get_facecolor()[0, :3].min() > 0.8
    assert re.findall(rb"fill: #\w+", picture) == re.findall(
        rb"fill: #\w+", rendered(HEAT, Request({}), "svg")
    )
