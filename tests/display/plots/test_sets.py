import random
from io import BytesIO
from itertools import product

import islpy
import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.spatial import ConvexHull

import polyana as pa
from polyana.display.plots.geometry import hull_faces
from tests.support.views import drawn, example, labels, plot, points, rounded

parse = pa.FlatAffineConstraints.parse
TRIANGLE = parse("(i, j)[N] : (0 <= 2 * j <= i < N)")


def test_points_hull_and_constraints():
    ax = plot(TRIANGLE, N=6)
    assert points(ax) == {(i, j) for i in range(6) for j in range(i // 2 + 1)}
    assert set(rounded(drawn(ax, "hull")[0].get_xy())) == {(0, 0), (5, 0), (5, 2), (4, 2)}
    lines = {line.get_label(): line.get_xydata() for line in drawn(ax, "constraint")}
    assert len(lines) == 3
    assert np.allclose(lines["i ≥ 2j"] @ (1, -2), 0)
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("i", "j")
    assert ax.get_title() == "12 integer points\nN=6"


def test_defaults_are_stated_and_leave_a_point():
    assert "by default N=8" in plot(TRIANGLE).get_title()
    ax = plot(parse("(i)[N, M] : (100 <= i < N, i < M, N mod 7 == 0, M <= 103)"))
    assert "by default N=105, M=101" in ax.get_title()
    assert points(ax) == {(100, 0)}


def test_a_set_with_rational_points_only():
    ax = plot(parse("(x, y) : (27 <= 11*x + 13*y <= 45, -10 <= 7*x - 9*y <= 4)"))
    assert not points(ax) and ax.get_title() == "no integer point"
    assert drawn(ax, "rational")[0].get_path().contains_point((1.5, 1.5))


def test_locals_thin_out_the_points_and_shade_nothing():
    ax = plot(parse("(i) : (0 <= i < 10, i mod 3 == 1)"))
    assert points(ax) == {(1, 0), (4, 0), (7, 0)}
    assert not drawn(ax, "rational")


def test_three_dims_and_slices_of_more():
    solid = parse("(a, b, c, d) : (0 <= a <= b <= c <= d <= 4)")
    ax = plot(solid, d=2)
    assert ax.name == "3d" and "slice d=2" in ax.get_title()
    shown = set(rounded(np.transpose(drawn(ax, "points")[0]._offsets3d)))
    assert shown == {p for p in product(range(3), repeat=3) if p[0] <= p[1] <= p[2]}
    assert len(drawn(ax, "constraint")) == 4
    assert "slice d=2" in plot(solid).get_title()
    assert points(plot(solid, dims=["d", "a"], b=1, c=3)) == set(product((3, 4), (0, 1)))


@pytest.mark.parametrize("seed", range(10))
def test_solid_hulls_have_the_corners_that_qhull_finds(seed):
    rng = random.Random(seed)
    cloud = sorted({tuple(rng.choices(range(6), k=3)) for _ in range(40)})
    corners = {corner for face in hull_faces(cloud) for corner in rounded(face)}
    assert corners == {cloud[i] for i in ConvexHull(cloud).vertices}


@pytest.mark.parametrize(
    "text", ["0 <= i <= 3, j == i, k == i", "i == 0, j == 0, k == 0", "i >= 1, i <= 0", "k == i"]
)
def test_degenerate_solids(text):
    ax = plot(parse(f"(i, j, k) : ({text})"))
    ax.figure.savefig(BytesIO())
    assert bool(drawn(ax, "points")) != parse(f"(i, j, k) : ({text})").is_empty()


def test_an_unbounded_set_says_so_and_has_no_hull():
    ax = plot(parse("(i, j) : (0 <= j <= i)"))
    assert "unbounded" in ax.get_title() and not drawn(ax, "hull")
    assert points(ax) == {(i, j) for i in range(9) for j in range(i + 1)}


def test_other_kinds_of_set():
    box = pa.HyperRectangularSet([0, 0], [2, 2])
    ring = box.difference(pa.HyperRectangularSet([1, 1], [1, 1]))
    assert points(plot(ring)) == points(plot(box)) - {(1, 1)}
    assert points(plot(islpy.Set("{ [i, j] : 0 <= i, j <= 2 }"))) == points(plot(box))
    assert points(plot(pa.IntegerSet.parse("(d0) : (d0 - 3 == 0)"))) == {(3, 0)}
    statement = example("heat_1d.c").statements[0]
    assert points(plot(statement, steps=1, n=4)) == {(0, 1), (0, 2)}


def test_too_many_points_is_an_error_that_names_the_limit():
    with pytest.raises(pa.LimitError, match="plot_points"):
        plot(TRIANGLE, N=10**30)
    with pa.limits(plot_points=11), pytest.raises(pa.LimitError, match="N=6"):
        plot(TRIANGLE, N=6)


def test_given_axes_and_formats_for_papers():
    ax = Figure().add_subplot()
    assert plot(TRIANGLE, ax=ax) is ax
    for format, start in [("pdf", b"%PDF"), ("svg", b"<?xml")]:
        ax.figure.savefig(file := BytesIO(), format=format)
        assert file.getvalue().startswith(start) and b"<image" not in file.getvalue()


def test_names_are_not_mathematics_and_may_clash_with_options():
    odd = pa.FlatAffineConstraints(1, 1, 0, (), [[1, 0, 0], [-1, 1, 0]], [r"$\bad{$"], ["color"])
    ax = plot(odd, {"color": 1})
    ax.figure.savefig(BytesIO())
    assert r"$\bad{$ ≤ color" in labels(ax) and len(points(ax)) == 2


@pytest.mark.parametrize(
    "value, options",
    [
        (3, {}),
        (TRIANGLE, {"M": 3}),
        (TRIANGLE, {"N": 2.5}),
        (TRIANGLE, {"dims": ["z"]}),
        (TRIANGLE, {"dims": ["i", "i"]}),
        (TRIANGLE, {"ax": "left"}),
        (TRIANGLE, {"color": "red"}),
        (TRIANGLE, {"kinds": ["input"]}),
        (pa.FlatAffineConstraints(), {}),
        (parse(f"(i) : (i == {10**400})"), {}),
        (parse("(i, j, k) : (i == 0, j == 0, k == 0)"), {"ax": Figure().add_subplot()}),
    ],
)
def test_bad_arguments(value, options):
    with pytest.raises(pa.InvalidArgumentError):
        plot(value, **options)
