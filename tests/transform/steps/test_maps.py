import islpy as isl
import pytest

import polyana as pa
from tests.support.schedules import agrees, c_kernel, example

PAIR = "for (int i = 0; i < n; i++) x[i] = i; for (int j = 0; j < n; j++) y[j] = x[j];"


def test_the_map_has_the_users_names():
    found = c_kernel(PAIR).schedule().fuse("i", "j").reverse("i").to_isl()
    expected = "[n] -> { S0[i] -> [0, -i, 0] : 0 <= i < n; S1[j] -> [0, -j, 1] : 0 <= j < n }"
    assert found.is_equal(isl.UnionMap(expected))


def test_names_that_isl_could_not_parse():
    kernel = pa.loads(
        "def f(max, größe, A):\n for floor in range(max, größe):\n  A[floor] = 1", "python"
    )
    reversed_ = kernel.schedule().reverse("floor").to_isl()
    assert "downward" in str(kernel.schedule().reschedule(reversed_))


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("{ S0[i] -> [i, 0]; S1[j] -> [j, 1] }", "legal"),
        ("{ S0[i] -> [i]; S1[j] -> [j, 1] }", "legal"),
        ("{ S0[i] -> [i]; S1[j] -> [j, -1] }", "illegal"),
        ("{ S0[i] -> [2i]; S1[j] -> [2j + 1] }", "legal"),
        ("[n] -> { S0[i] -> [n - i]; S1[j] -> [n + 1 + j] }", "legal"),
        ("{ S0[i] -> [floor(i / 4), 0, i mod 4]; S1[j] -> [floor(j / 4), 1, -j] }", "legal"),
        ("{ S0[i] -> [i]; S1[j] -> [j + 1] }", "illegal"),
        ("{ S0[i] -> [0]; S1[j] -> [1, j] }", "illegal"),
    ],
)
def test_a_researchers_own_map(text, status):
    schedule = c_kernel(PAIR).schedule().reschedule(isl.UnionMap(text))
    assert schedule.check().status == status
    if status == "legal":
        agrees(schedule)
    else:
        assert schedule.check().witness is not None


def test_a_schedule_tree_from_isl():
    kernel = example("heat_1d.c")
    order = isl.UnionMap("{ S0[t, x] -> S0[t + 1, y] : x - 1 <= y <= x + 1 }")
    wanted = isl.ScheduleConstraints.on_domain(kernel.schedule().to_isl().domain())
    agrees(kernel.schedule().reschedule(wanted.set_validity(order).compute_schedule()))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{ S0[i] -> [i] }", "gives S1 no time at j=0, n=1"),
        ("{ S0[i] -> [0, i] : i < 3; S1[j] -> [1, j] }", "gives S0 no time at i=3, n=4"),
        ("{ S0[i] -> [0, o] : i <= o <= 2i; S1[j] -> [1, j] }", "several times at i=1, n=2"),
        ("{ S0[i] -> [0, o]; S1[j] -> [1, j] }", "several times"),
        ("{ S0[i, k] -> [i]; S1[j] -> [j] }", "has 1 indices"),
        ("{ S7[i] -> [i] }", "no statement is named 'S7'"),
        ("[m] -> { S0[i] -> [i + m]; S1[j] -> [j] }", "no parameter is named 'm'"),
        ("{ S0[i] -> ", "cannot read"),
        (7, "expected an islpy map"),
        ({"S0": "(d0) -> (d0)"}, "S1 has no map"),
    ],
)
def test_maps_that_are_refused(text, message):
    with pytest.raises(pa.PolyanaError, match=message):
        c_kernel(PAIR).schedule().reschedule(text)
