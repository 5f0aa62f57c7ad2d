"""Random steps on random nests, against a traced run."""

import itertools
import random

import pytest

import polyana as pa
from polyana.transform.legality.judge import judge
from tests.support.nests import LANGUAGES, random_nest
from tests.support.schedules import agrees, c_kernel, random_schedule, traced_faults

SIZES = [{"N": 5, "M": 4}, {"N": 2, "M": 6}, {"N": -1, "M": 3}]


def nest_and_schedules(seed, language, count):
    nest = random_nest(seed, language, plain=seed % 3 > 0, depth=2 + (seed % 4 == 1))
    # A scalar that C passes by value would get a statement that copies it, which no trace has.
    text = nest.text.replace(", long s)", ")").replace("void kernel", "long s;\nvoid kernel")
    kernel, rng = pa.loads(text, language), random.Random(seed)
    # At larger sizes subscripts turn negative, and wrap in Python but not in the trace.
    for name in [x for x in kernel.parameters if x in ("N", "M") and language == "python"]:
        kernel = kernel.assume(f"-12 <= {name} <= 12")
    return nest, [random_schedule(kernel, rng) for _ in range(count)]


def assert_same_values(kernel, result):
    for sizes in SIZES:
        values = {name: sizes.get(name, 1) for name in kernel.parameters}
        assert pa.verify(kernel, result, values, compiled=False).status != "differ"


@pytest.mark.parametrize("seed", range(40))
def test_the_verdict_is_that_of_a_traced_run(seed):
    nest, schedules = nest_and_schedules(seed, LANGUAGES[seed % 2], 4)
    for schedule in schedules:
        verdict = schedule.check()
        assert judge(schedule.kernel._graph, schedule._plan, fast=False).status == verdict.status
        if verdict:
            for sizes in SIZES[:2]:
                faults, times = traced_faults(nest, schedule, sizes)
                assert not faults
                assert len(set(map(tuple, times.values()))) == len(times)
            continue
        assert verdict.status == "illegal"
        if verdict.witness is None:
            assert verdict.reason == "the matrix is singular"
            continue
        witness = verdict.witness
        sizes = {"N": 0, "M": 0} | witness.parameters
        faults, times = traced_faults(nest, schedule, sizes)
        pair = tuple((int(x.statement[1:]), x.indices) for x in (witness.source, witness.sink))
        if not witness.array:
            assert pair[0] != pair[1] and set(pair) <= times.keys()
            continue
        assert pair in faults
        for n, m in itertools.product(range(4), repeat=2):
            if n + m < sizes["N"] + sizes["M"]:
                assert not traced_faults(nest, schedule, {"N": n, "M": m})[0]


@pytest.mark.parametrize("seed", range(100, 116))
def test_legal_and_repaired_schedules_compute_the_same_values(seed):
    _, schedules = nest_and_schedules(seed, LANGUAGES[seed % 3 - seed % 2], 3)
    for schedule in schedules:
        try:
            result = schedule.repair().apply()
        except pa.IllegalScheduleError as error:
            assert error.verdict.status == "illegal"
            continue
        assert_same_values(schedule.kernel, result)
        for parts in (result.loops, result.statements):
            assert len({part.name for part in parts}) == len(parts)
        assert all(loop.parallel for loop in result.loops if loop._model.node.parallel)


@pytest.mark.parametrize("reach", [1, 2, 3])
def test_repair_mends_the_tiling_of_any_stencil(reach):
    loops = f"for (int i = 1; i < n; i++) for (int j = 0; j < n - {reach}; j++)"
    kernel = c_kernel(f"{loops} A[i][j] = A[i - 1][j + {reach}] + 1;")
    tiled = kernel.schedule().tile({"i": 2, "j": 3})
    assert not tiled.check() and tiled.repair().check()
    agrees(tiled.repair(), size=9)


@pytest.mark.parametrize("seed", range(200, 209))
def test_automatic_schedules_compute_the_same_values(seed):
    language = LANGUAGES[seed % 3]
    kernel = pa.loads(random_nest(seed, language, plain=True, depth=2).text, language)
    assert_same_values(kernel, kernel.auto_schedule(tile=2, parallel=True).apply())


@pytest.mark.parametrize("seed", range(300, 312))
def test_a_schedule_keeps_its_verdict_through_isl_and_json(seed):
    for schedule in nest_and_schedules(seed, "c", 2)[1]:
        assert schedule.kernel.schedule(schedule.to_json()) == schedule
        for name in schedule.loops:
            schedule = schedule.serialize(name)
        if schedule._plan.collision is None:
            again = schedule.kernel.schedule().reschedule(schedule.to_isl())
            assert again.check().status == schedule.check().status
