import pytest

import polyana as pa
from tests.support.external import needs_polybench
from tests.support.polybench import load_polybench
from tests.support.schedules import agrees, c_kernel, example


def added(schedule):
    repaired = schedule.repair()
    assert not schedule.check()
    agrees(repaired, 6)
    return [repr(step) for step in repaired.steps if step not in schedule.steps]


def test_tiling_gets_skews():
    tiled = example("gauss_seidel.c").schedule().tile({"t": 2, "i": 3, "j": 4})
    assert added(tiled) == ["skew('i', by='t', factor=1)", "skew('j', by='t', factor=1)"]


def test_an_interchange_gets_the_least_factor():
    loops = "for (int i = 1; i < n; i++) for (int j = 0; j < n - 3; j++) A[i][j] = A[i - 1][j + 3];"
    swapped = c_kernel(loops).schedule().interchange("i", "j")
    assert added(swapped) == ["skew('j', by='i', factor=3)"]


def test_a_fusion_gets_a_shift_in_the_direction_of_its_loop():
    loops = """for (int i = n - 1; i >= 0; i--) x[i] = i;
    for (int j = n - 1; j >= 2; j--) y[j] = x[j - 2];"""
    assert added(c_kernel(loops).schedule().fuse("i", "j")) == ["shift('i', -2, statement='S1')"]


def test_a_distance_that_grows_with_the_outer_one_can_be_skewed():
    loops = "for (int i = 0; i < n; i++) for (int j = 0; j < n - i; j++) x[i + j] *= 1 + A[i][j];"
    assert added(c_kernel(loops).schedule().interchange("i", "j")) == [
        "skew('j', by='i', factor=1)"
    ]


def test_time_tiling_takes_in_the_neighbouring_loops():
    repaired = example("jacobi_2d.c").schedule().tile({"t": 2, "i.0": 3, "j.0": 3}).repair()
    assert repaired.loops[:4] == ("t_tile", "i.0_tile", "j.0_tile", "t")
    agrees(repaired, 6)


def test_a_legal_schedule_needs_nothing():
    schedule = example("matmul.c").schedule().tile({"i": 4, "k": 4})
    assert schedule.repair() is schedule


def test_it_says_when_it_finds_nothing():
    loops = "for (int i = 0; i < n; i++) x[i] = i; for (int j = 0; j < n; j++) y[j] = x[n - 1 - j];"
    for schedule in (
        c_kernel(loops).schedule().fuse("i", "j"),
        example("lu.c").schedule().reverse("k"),
    ):
        with pytest.raises(pa.IllegalScheduleError, match="no skews and shifts were found"):
            schedule.repair()


def test_a_wider_tile_step_may_not_break_later_steps():
    loops = """for (int i = 1; i < n; i++) {
      x[i] = A[i - 1][n - 1];
      for (int j = 0; j < n; j++) A[i][j] = x[i] + A[i - 1][n - 1 - j];
    }"""
    schedule = c_kernel(loops).schedule().tile({"i": 2, "j": 2}).reverse("i.1")
    with pytest.raises(pa.IllegalScheduleError, match="no skews and shifts were found"):
        schedule.repair()


@needs_polybench
@pytest.mark.parametrize("name", ["seidel-2d", "jacobi-1d", "jacobi-2d", "heat-3d", "fdtd-2d"])
def test_time_tiling_of_polybench(name):
    start = load_polybench(name).schedule()
    tiled = start.tile(dict.fromkeys(start.loops, 3))
    assert not tiled.check()
    result = agrees(tiled.repair(), 7)
    for statement in result.statements[1:]:
        rank = len(statement.writes[0].text.split(","))
        assert sum("_tile" in loop.name for loop in statement.loops) >= rank
