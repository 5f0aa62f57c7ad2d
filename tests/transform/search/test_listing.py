from itertools import islice

import numpy as np
import pytest

import polyana as pa

PRODUCT = pa.load("examples/matmul_update.c")
TWO_SWEEPS = """def f(n, A, B):
    for i in range(1, n):
        for j in range(n - 1):
            A[i, j] = A[i - 1, j + 1] * 0.5 + 1
    for p in range(1, n):
        for q in range(n - 1):
            B[p, q] += A[p, q + 1]"""


def test_a_product_has_every_order_tile_and_jam():
    found = list(PRODUCT.schedules(tile=[16, 64], jam=[1, 4]))
    assert found[0] == PRODUCT.schedule()
    assert len(set(found)) == len(found) == 6 * 3 * 3
    assert len(list(PRODUCT.schedules())) == 6


def test_each_schedule_computes_what_python_does():
    kernel = pa.loads(TWO_SWEEPS, "python")
    exec(TWO_SWEEPS, original := {})
    data = np.random.default_rng(0).random((2, 6, 6))
    original["f"](6, *(expected := data.copy()))
    found = list(kernel.schedules(tile=2))
    for schedule in found:
        schedule.apply().run(6, *(result := data.copy()))
        assert (result == expected).all(), schedule
    # The second nest alone has two orders, tiled or not. Only the outer loops can be fused.
    assert [[x.name for x in s.steps] for s in found] == [
        [],
        ["tile"],
        ["permute"],
        ["permute", "tile"],
        ["fuse"],
    ]


def test_distribution_opens_the_orders_of_an_imperfect_nest():
    orders = {s.loops[-3:] for s in pa.load("examples/matmul.c").schedules()}
    assert {("i", "k", "j"), ("k", "j", "i")} <= orders


def test_it_is_lazy():
    nest = " for i in range(n):\n  for j in range(n):\n   A[i, j] += 1\n"
    kernel = pa.loads("def f(n, A):\n" + nest * 12, "python")
    assert len(set(islice(kernel.schedules(tile=[8, 16], jam=[2]), 3))) == 3  # of over 10**12


def test_bad_sizes_are_refused_at_once():
    with pytest.raises(pa.InvalidArgumentError, match="a tile size"):
        PRODUCT.schedules(tile=[0])


def test_features_are_flat_and_tell_orders_apart():
    start = PRODUCT.schedule()
    good, bad = (start.permute(*x).features(n=48, caches=[2048]) for x in ("ikj", "jki"))
    assert good.keys() == bad.keys() and all(type(x) is int for x in good.values())
    assert (good["strided_references"], bad["strided_references"]) == (0, 3)
    simulated = start.permute(*"jki").simulate_cache([2048], n=48)[0].misses
    assert bad["estimated_misses_1"] == pytest.approx(simulated, rel=0.1)
    assert good["estimated_misses_1"] < simulated / 4


def test_features_where_the_model_has_no_answer():
    kernel = pa.loads("def f(n, A, at):\n for i in range(n):\n  A[at[i]] = 1", "python")
    record = kernel.schedule().features(n=9, A=(9,), caches=[2048])
    assert record["estimated_misses_1"] is None and record["loops"] == 1
