import os
import pickle
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing

import numpy as np
import optuna
import pytest
from typer.testing import CliRunner

import polyana as pa
from polyana.api import study as api
from polyana.cli.main import app
from polyana.runtime.timing import workload_of
from polyana.transform.search import trials, tuning

# It walks down columns, which any processor does several times as slowly as along rows.
TEXT = """void scale(int n, float A[n][n], float B[n][n]) {
  for (int j = 0; j < n; j++)
    for (int i = 0; i < n; i++)
      A[i][j] = A[i][j] * 0.5f + B[i][j];
}
"""
KERNEL, N = pa.loads(TEXT), 256


def tune(kernel=KERNEL, **options):
    return kernel.tune(**{"seconds": 600, "progress": False, "n": N, **options})


def outcomes(best):
    return sorted(pa.table(best)["outcome"])


def test_the_winner_is_faster_right_and_verified(capsys):
    best = tune(trials=3, progress=True)
    assert best.speedup > 1 and best.timing < best.original and best.verification
    a, b = np.random.default_rng(0).random((2, 70, 70), np.float32)
    expected = a * np.float32(0.5) + b
    best.apply().run(70, a, b)
    assert (a == expected).all()
    assert "Tuning scale: trial 2" in capsys.readouterr().err
    frame = pa.table(best)
    (automatic,) = frame[frame.origin == "automatic"].schedule
    assert automatic == KERNEL.auto_schedule(tile=True, private=True)
    assert len(set(frame.steps)) == 4 and frame.seconds.dropna().is_monotonic_increasing
    assert pickle.loads(pickle.dumps(best)).summary() == best.summary()


def test_a_lucky_trial_does_not_beat_the_original(monkeypatch):
    monkeypatch.setattr(tuning, "play_off", lambda _, programs, seconds: [[1.0], [1.1]])
    best = tune(trials=1)
    assert best.trials[0].schedule.steps and not best.steps and best.speedup == 1


@pytest.mark.parametrize(
    "fault, outcome, error",
    [
        (lambda: os.kill(os.getpid(), signal.SIGKILL), "failed", "crashed"),
        (lambda: time.sleep(1000), "timeout", "no answer within"),
    ],
)
def test_a_crash_or_a_hang_costs_one_trial(monkeypatch, fault, outcome, error):
    def measured(job, program):
        if job.origin == "automatic":
            fault()
        return trials.Outcome(job.steps, job.origin, "timed", times=(1.0,))

    monkeypatch.setattr(trials, "_measured", measured)
    monkeypatch.setattr(api, "_cost", lambda *_: None)
    frame = pa.table(tune(trials=2, timeout=2))
    assert sorted(frame.outcome) == sorted([outcome, "timed", "timed"])
    assert error in frame.error.iloc[-1]


def test_wrong_code_cannot_win(monkeypatch):
    wrong = pa.loads(TEXT.replace("j < n", "j < (n > 100 ? 1 : n)")).program
    monkeypatch.setattr(api, "_applied", lambda s, steps: wrong if steps else s.kernel.program)
    best = tune(trials=1)
    assert not best.steps and "results differ" in str(best.trials[-1].error)
    # This one is right only at the sizes that are timed, so it takes `verify` to see it.
    wrong = KERNEL.schedule().interchange("i", "j").apply().to_c()
    wrong = pa.loads(wrong.replace("j < n", "j < n - (n < 100)")).program
    best = tune(trials=1)
    assert not best.steps and "verify says" in str(best.trials[-1].error)


def test_the_last_round_compares_results_too():
    workload = workload_of(KERNEL.program, {"n": 9}, ("-O3",))
    wrong = pa.loads(TEXT.replace("j < n", "j < 1")).program
    programs = [KERNEL.program, wrong, KERNEL.program]
    times = trials.play_off(workload, programs, 0)
    assert [min(x) < 1 for x in times] == [True, False, True]


def test_the_locality_model_prunes_without_running(monkeypatch):
    monkeypatch.setattr(trials, "in_own_process", None)
    sizes, rows = {"n": 4000}, KERNEL.schedule().interchange("i", "j").apply().program
    objective = trials.Objective(
        workload_of(KERNEL.program, sizes, ()),
        lambda _: KERNEL.program,
        lambda program: api._cost(KERNEL.schedule(), sizes, program),
    )
    job = trials.Job(objective, (), "listed", best=1.0, cost=objective.cost(rows))
    assert trials.attempt(job).status == "pruned"


def test_seconds_bounds_the_call(monkeypatch):
    def measured(job, program, real=trials._measured):
        return time.sleep(1000) if job.best else real(job, program)

    monkeypatch.setattr(trials, "_measured", measured)
    endless = pa.loads("void f(long n, double *A) { for (long i = 0; i < n; i++) A[0] += A[1]; }")
    for kernel, n in ((KERNEL, N), (endless, 10**15)):
        began = time.monotonic()
        best = tune(kernel, seconds=1, n=n)
        assert time.monotonic() - began < 10 and not best.steps  # with room for a loaded machine
    assert best.timing is None and "did not last" in best.summary()


def test_a_search_ends_when_there_is_nothing_left_to_try():
    chain = pa.loads("void f(int n, double *A) { for (int i = 1; i < n; i++) A[i] += A[i - 1]; }")
    began = time.monotonic()
    assert not tune(chain).steps and time.monotonic() - began < 300


def stored(path):
    with closing(sqlite3.connect(path)) as database:
        return database.execute("SELECT count(*) FROM trials").fetchone()[0]


def test_a_store_survives_a_kill_and_ctrl_c_and_resumes(tmp_path, monkeypatch):
    source, store = tmp_path / "scale.c", tmp_path / "my trials?100%.db"
    source.write_text(f"// The kernel has moved down.\n{TEXT}")
    command = ["tune", source, "--param", f"n={N}", "--store", store, "--seconds", "600"]
    with subprocess.Popen([sys.executable, "-m", "polyana", *command]) as process:
        while process.poll() is None and not (store.exists() and stored(store)):
            time.sleep(0.02)
        process.kill()
    before = stored(store)
    assert process.returncode == -signal.SIGKILL and before

    def interrupted(job, real=tuning.attempt):
        if stored(store) > before:
            raise KeyboardInterrupt
        return real(job)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(tuning, "attempt", interrupted)
        tune(store=store)
    best = tune(store=store, trials=1)
    assert stored(store) == before + 2 == len({x.schedule for x in best.trials}) - 1
    assert best.speedup > 1 and best.verification
    plain = store.rename(tmp_path / "plain.db")
    assert optuna.load_study(study_name=None, storage=f"sqlite:///{plain}").best_value > 0


def test_a_store_for_something_else_is_refused_and_kept(tmp_path):
    store, other, notes = (tmp_path / name for name in ("store.db", "other.db", "notes.txt"))
    tune(store=store, seconds=1e-6)
    notes.write_text("This is no database.")
    with closing(sqlite3.connect(other)) as database:
        database.execute("CREATE TABLE mine (x)")
    contents = [path.read_bytes() for path in (store, other, notes)]
    for options, message in [
        ({"n": 9}, "made for the sizes n=256, not n=9"),
        ({"flags": ["-O2"]}, "made for the flags -O3, not -O2"),
        ({"kernel": pa.load("examples/transpose.c")}, "another kernel, scale"),
        ({"kernel": pa.loads(TEXT.replace("float", "double"))}, "another version of scale"),
        ({"store": other}, "cannot use .*other.db as a store"),
        ({"store": notes}, "not a database"),
        ({"store": tmp_path / "absent" / "x.db"}, "No such file"),
    ]:
        with pytest.raises(pa.InvalidArgumentError, match=message):
            tune(**{"store": store, **options})
    assert contents == [path.read_bytes() for path in (store, other, notes)]
    with closing(sqlite3.connect(store)) as database, database:
        database.execute("""UPDATE study_user_attributes SET value_json = '{"version": 2}'""")
    with pytest.raises(pa.InvalidArgumentError, match="has the version 2"):
        tune(store=store)


def test_a_dask_cluster():
    distributed = pytest.importorskip("distributed")
    local = {"host": "127.0.0.1", "dashboard_address": None, "worker_dashboard_address": None}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        best = tune(trials=2, executor=client.get_executor())
        ran = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert sum(ran.values()) == 2 and best.speedup > 1 and best.verification
    assert "failed" not in outcomes(best)


def test_the_command_prints_the_file_for_any_size(tmp_path):
    (source := tmp_path / "scale.c").write_text(f"// Kept.\n{TEXT}")
    result = CliRunner().invoke(app, ["tune", str(source), "--param", f"n={N}", "--trials", "1"])
    assert result.stdout.startswith("// Kept.\n") and "times as fast" in result.stderr
    assert result.stdout != source.read_text()
    assert pa.verify(KERNEL, pa.loads(result.stdout), n=19, compiled=False)


def test_a_table_of_a_search():
    candidates = [*KERNEL.schedules(), KERNEL.schedule().tile({"i": 2})]
    frame = pa.table(KERNEL.search(candidates, lambda s: pa.Timing([1 / len(s.steps), 3])))
    assert list(frame.seconds[:2]) == [1, 1] and list(frame.spread[:2]) == [1, 1]
    assert "ZeroDivisionError" in frame.error[2] and frame.schedule[2] == KERNEL.schedule()
    assert list(pa.table(KERNEL.search(candidates[:1], lambda s: {"x": 4})).x) == [4]
    assert pa.table([]).empty
    with pytest.raises(pa.InvalidArgumentError, match="takes the trials"):
        pa.table(candidates)


@pytest.mark.parametrize("library, call", [("optuna", tune), ("pandas", lambda: pa.table([]))])
def test_a_missing_extra_says_what_to_install(monkeypatch, library, call):
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(pa.MissingExtraError, match=rf"{library}.*pip install 'polyana\[tune\]'"):
        call()
