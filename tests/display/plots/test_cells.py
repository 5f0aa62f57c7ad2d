from itertools import product

from tests.support.views import drawn, example, labels, plot, rounded


def cells(ax, label):
    """As (row, column)."""
    squares = [path.vertices[:4] for found in drawn(ax, label) for path in found.get_paths()]
    return {(row, column) for column, row in rounded([x.mean(axis=0) for x in squares])}


def test_a_stencil_tile_and_its_halo():
    ax = plot(example("gauss_seidel.c").tile_region({"i": 2, "j": 3}, "A"))
    tile = set(product((2, 3), (3, 4, 5)))
    assert cells(ax, "read and written") == tile
    assert cells(ax, "read") == {*product((1, 4), (3, 4, 5)), *product((2, 3), (2, 6))}
    assert "i_tile=1" in ax.get_title() and ax.yaxis_inverted()


def test_a_chosen_tile_is_cut_by_the_array():
    region = example("matmul_update.c").tile_region({"i": 4, "j": 4, "k": 4}, "B")
    ax = plot(region, n=6, i_tile=0, j_tile=1, k_tile=0)
    assert cells(ax, "read") == set(product(range(4), (4, 5)))
    assert labels(ax)[0] == "read: 8"


def test_one_kind_of_access():
    region = example("heat_1d.c").loop("x").region("u", "write")
    ax = plot(region, t=0, x=2)
    assert cells(ax, "written") == {(1, 2)} and not drawn(ax, "read")


def test_a_large_tile_is_a_few_rectangles():
    ax = plot(example("gauss_seidel.c").tile_region({"i": 128, "j": 128}, "A"))
    ((tile,), halo) = (drawn(ax, x)[0].get_paths() for x in ("read and written", "read"))
    assert tile.get_extents().bounds == (127.5, 127.5, 128, 128)
    assert sorted(x.get_extents().bounds[2:] for x in halo) == [(1, 128)] * 2 + [(128, 1)] * 2
    assert "16,896 cells" in ax.get_title()
