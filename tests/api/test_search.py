import gc
import itertools
import pickle
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from operator import attrgetter

import numpy as np
import pytest

import polyana as pa
from tests.support.schedules import c_kernel, example


def candidates(kernel):
    for factor, size in itertools.product((2, 1, 0, -1), (8, 4)):
        yield kernel.schedule().skew("x", by="t", factor=factor).tile({"t": size, "x": size})


def clock(schedule):
    return time.perf_counter_ns()


def summary(trials):
    return [(trial.schedule.steps, trial.verdict.status, trial.score) for trial in trials]


def test_legal_schedules_come_first_by_score(capsys):
    kernel = example("heat_1d.c")

    def score(schedule):
        return schedule.steps[0].arguments["factor"] * schedule.steps[1].arguments["sizes"]["t"]

    trials = kernel.search(candidates(kernel), score, progress=True)
    assert [trial.score for trial in trials] == [4, 8, 8, 16, None, None, None, None]
    assert trials[-1].verdict.witness.array == "u"
    assert "Searching 8 schedules" in capsys.readouterr().err


def test_bad_searches():
    kernel = example("heat_1d.c")
    assert kernel.search([]) == []
    for arguments in ([[example("lu.c").schedule()]], [3], [[], 3]):
        with pytest.raises(pa.InvalidArgumentError):
            kernel.search(*arguments)


def test_nan_goes_last_and_a_failing_score_loses_nothing():
    kernel, nan = example("heat_1d.c"), float("nan")
    scores = iter([3, nan, "fails", 1, nan, 2])

    def score(schedule):
        value = next(scores)
        return 1 / 0 if value == "fails" else value

    trials = kernel.search([kernel.schedule()] * 6, score)
    assert [str(score) for _, _, score in trials] == ["1", "2", "3", "nan", "nan", "None"]
    assert [type(x.error) for x in trials] == [type(None)] * 5 + [ZeroDivisionError]
    assert "ZeroDivisionError" in str(trials) and "ZeroDivisionError" in repr(trials[-1])
    assert type(pickle.loads(pickle.dumps(trials[-1])).error) is ZeroDivisionError


def test_each_candidate_has_the_time_limit_to_itself():
    kernel = pa.loads("def f(n, A):\n for i in range(n):\n  A[0] += 1", "python")
    sizes = iter([10**12, 3])

    def score(schedule):
        n = next(sizes)
        kernel.run(n=n, A=np.zeros(1))
        return n

    with pa.limits(seconds=0.5):
        quick, slow = kernel.search([kernel.schedule()] * 2, score)
    assert quick.score == 3 and isinstance(slow.error, pa.LimitError)


@pytest.mark.parametrize("step", [("mine", ()), ("reverse", ()), ("reverse", "x")])
def test_a_step_that_is_none(step):
    with pytest.raises(pa.InvalidArgumentError, match=step[0]):
        example("heat_1d.c").schedule([pa.Step(*step)])


def test_processes():
    kernel, score = example("heat_1d.c"), attrgetter("loops")
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        trials = kernel.search(candidates(kernel), score, executor=pool)
    assert summary(trials) == summary(kernel.search(candidates(kernel), score))


def test_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    kernel, score = example("heat_1d.c"), attrgetter("loops")
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        trials = kernel.search(candidates(kernel), score, executor=client.get_executor())
        equal = kernel.search([kernel.schedule()] * 4, clock, executor=client.get_executor())
    assert len({trial.score for trial in equal}) == 4
    assert summary(trials) == summary(kernel.search(candidates(kernel), score))


def test_memory_is_flat_over_100_000_different_checks():
    loops = "for (int i = 1; i < n; i++) for (int j = 1; j < n; j++) A[i][j] = A[i - 1][j + 1];"
    start = c_kernel(loops).schedule().interchange("i", "j")

    def blocks_after(factors):
        for factor in factors:
            assert start.skew("j", by="i", factor=factor).check()
            if factor % 200 == 0:  # this one needs isl
                assert not start.tile({"i": factor, "j": 2}).check()
        gc.collect()
        return sys.getallocatedblocks()

    blocks_after(range(200_000, 420_000, 200))  # fills the bounded caches
    early = blocks_after(range(1, 10_000))
    assert blocks_after(range(10_000, 100_001)) - early < 2_000
