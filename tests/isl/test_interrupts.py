"""Ctrl-C and the limit on time, inside one long call of isl's and outside isl."""

import multiprocessing
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from jupyter_client.manager import start_new_kernel

import polyana as pa
from polyana.isl import context as sessions
from polyana.isl.context import budgeted, context
from polyana.isl.library import isl

MATMUL = "examples/matmul.c"
SLOW_COUNT = """void f(long n, double *A) {
  for (long i = 0; i < n; i++)
    for (long j = 0; 103 * j < 97 * i + n; j++)
      for (long l = 0; 107 * l < 89 * j + i; l++) A[0] += 1; }"""
PATIENCE = 20  # a loaded machine is slow, but none of these calls would end in hours
ENDLESS = """
import polyana as pa
from polyana.isl.context import budgeted, context
from polyana.isl.library import isl

@budgeted()
def endless():
    context().set_max_operations(0)
    box = "{ [i, j, k] : 0 <= i, j, k < 1000000000 and i + j + k < 2000000000 }"
    return isl.Set.read_from_str(context(), box).count_val().to_python()
"""
exec(ENDLESS, namespace := {"__name__": "polyana.question"})
endless = namespace["endless"]


def works():
    return len(pa.load(MATMUL).dependences(dataflow=True)) > 0


def runs_out_of_time(call=endless):
    start = time.monotonic()
    with pa.limits(seconds=0.2):
        with pytest.raises(pa.LimitError, match=r"limit of 0.2 s.*seconds=\.\.\."):
            call()
        assert 0.2 <= time.monotonic() - start < PATIENCE
    return works()


def test_the_time_limit_ends_isl_and_leaves_no_process(monkeypatch):
    forks = []

    def slow_fork(fork=os.fork):
        """The time runs out in here, where an error would lose the worker."""
        forks.append(fork())
        for _ in range(40):
            time.sleep(0.01)
        return forks[-1]

    monkeypatch.setattr(os, "fork", slow_fork)
    assert runs_out_of_time()
    with pytest.raises(ProcessLookupError):
        os.kill(forks[0], 0)


def test_it_ends_a_count_the_interpreter_and_compiled_code():
    assert runs_out_of_time(pa.loads(SLOW_COUNT, "c").flops)
    spin = pa.loads("def f(n, A):\n for i in range(n):\n  A[0] += 1", "python")
    assert runs_out_of_time(lambda: spin.run(n=10**12, A=np.zeros(1)))
    sums = "for (long i = 0; i < n; i++) for (long j = 0; j < n; j++) A[0] += A[1];"
    compiled = pa.loads(f"void f(long n, double *A) {{ {sums} }}").compile()
    compiled(1, np.ones(2))
    assert runs_out_of_time(lambda: compiled(10**7, np.ones(2)))


def test_it_ends_a_call_that_catches_the_error_and_goes_on():
    stubborn = """
def stubborn():
    for _ in range(10**9):
        try:
            [k for k in range(2000)]
        except pa.LimitError:
            pass
        [k for k in range(200)]
"""
    exec(stubborn, namespace)
    with pa.limits(seconds=0.1), pytest.raises(pa.LimitError):
        try:
            namespace["stubborn"]()
        except pa.LimitError:
            namespace["stubborn"]()


def test_it_holds_in_threads_and_in_daemon_processes():
    with ThreadPoolExecutor(2) as threads:
        assert all(threads.map(runs_out_of_time, [endless] * 2))
    works()  # so that the fork inherits a context, whose alarm it must renew
    process = multiprocessing.get_context("fork").Process(target=runs_out_of_time, daemon=True)
    process.start()
    process.join(3 * PATIENCE)
    assert process.exitcode == 0


def test_each_call_has_the_time_to_itself_and_the_users_code_is_left_alone():
    with pa.limits(seconds=0.3):
        start = time.monotonic()
        while time.monotonic() < start + 0.4:
            time.sleep(0.01)
        assert pa.AffineMap.parse("(i) -> (i + 1)").num_dims == 1


@pytest.mark.parametrize("seconds", [0, -1, float("nan"), "3"])
def test_a_time_that_is_none(seconds):
    with pytest.raises(pa.InvalidArgumentError, match="seconds"), pa.limits(seconds=seconds):
        pass


def test_ctrl_c_ends_isl_and_the_next_call_works():
    script = f"""{ENDLESS}
try:
    print("started", flush=True)
    endless()
except KeyboardInterrupt:
    print(pa.load({MATMUL!r}).dependences(dataflow=True)[0].kind)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, text=True) as run:
        try:
            assert run.stdout.readline() == "started\n"
            time.sleep(0.5)
            run.send_signal(signal.SIGINT)
            assert run.communicate(timeout=PATIENCE)[0].strip() in ("flow", "anti", "output")
        finally:
            run.kill()


def test_a_notebooks_interrupt_ends_the_worker():
    manager, client = start_new_kernel(startup_timeout=120)
    try:
        client.execute(f"{ENDLESS}\nprint('started', flush=True); endless()", stop_on_error=False)
        while client.get_iopub_msg(timeout=120)["msg_type"] != "stream":
            pass
        time.sleep(1.5)  # past the try in process
        manager.interrupt_kernel()
        while (reply := client.get_shell_msg(timeout=PATIENCE))["msg_type"] != "execute_reply":
            pass  # a kernel that starts slowly is asked more than once whether it is ready
        assert reply["content"]["ename"] == "KeyboardInterrupt"
        reply = client.execute_interactive(f"pa.load({MATMUL!r}).flops()", output_hook=id)
        assert reply["content"]["status"] == "ok"
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)


@pytest.fixture
def always_in_a_worker(monkeypatch):
    """As where there is no alarm, with a try that is too short for anything."""
    monkeypatch.setattr(sessions._session(), "alarm", None)
    monkeypatch.setattr(sessions, "_TRY_OPERATIONS", 1)


def test_a_worker_gives_the_same_answers(request):
    def answers():
        kernel = pa.load("examples/heat_1d.c")
        triangle = pa.FlatAffineConstraints.parse("(i, j)[N] : (0 <= j, 2 * j <= i, i < N)")
        tiled = kernel.auto_schedule(tile=4).apply().to_c()
        return tiled, pa.count(triangle), str(pa.crosscheck(pa.AffineMap.parse("(i) -> (i mod 3)")))

    expected = answers()
    request.getfixturevalue("always_in_a_worker")
    assert answers() == expected


def test_a_workers_errors_arrive(always_in_a_worker):
    caller = os.getpid()

    @budgeted()
    def crash():
        if os.getpid() != caller:
            os.kill(os.getpid(), signal.SIGKILL)
        return isl.Val.one(context()).add(isl.Val.one(context()))

    with pytest.raises(pa.UnsupportedError, match="isl crashed"):
        crash()
    with pa.limits(isl_operations=5), pytest.raises(pa.LimitError, match="isl_operations"):
        works()
    with pytest.raises(pa.InvalidArgumentError, match="no time"):
        pa.load(MATMUL).schedule().reschedule("{ S0[i, j] -> [i] : i > 3 }")


def test_without_islpy_reading_works_and_hard_questions_say_why():
    script = f"""
import sys
sys.modules["islpy"] = None
import polyana as pa
kernel = pa.load({MATMUL!r})
print(kernel.name)
try:
    kernel.dependences(dataflow=True)
except pa.PolyanaError as error:
    print(error)
"""
    output = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert output.startswith("matmul\nthis question needs islpy")
