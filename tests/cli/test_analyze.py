import json
import subprocess
import sys

import pytest
import sympy

import polyana as pa
from tests.support.nests import random_nest

SHIFT = """\
#include "size.h"
void shift(int N, double A[]) {
  for (int i = 0; i < N; i += STEP)
    A[i + GAP] = A[i];
}
"""


def polyana(*arguments):
    command = [sys.executable, "-m", "polyana", *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert "Traceback" not in result.stderr
    return result


@pytest.fixture
def shift(tmp_path):
    (tmp_path / "headers").mkdir()
    (tmp_path / "headers" / "size.h").write_text("#define STEP 2\n")
    (tmp_path / "shift.c").write_text(SHIFT)
    return [tmp_path / "shift.c", "-I", tmp_path / "headers", "-DGAP=4"]


def test_the_report_says_why_a_loop_is_serial(shift):
    report = polyana("analyze", *shift).stdout
    assert "for i in range(0, N, 2):  # i: Max(0, floor((N + 1) / 2)) trips, serial" in report
    assert "flow S0 A[i + 4] -> S0 A[i], distance (4)" in report
    assert "with N=5, S0(i=0) on line 4 writes A[4], and S0(i=4) reads it" in report


def test_counts_and_page(shift, tmp_path):
    result = polyana("analyze", *shift, "none.c", "--counts", "--html", tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "S0 on line 4: Piecewise" in result.stdout
    assert all(part in page for part in ("shift", "<img", "cannot read this file"))


def test_json(shift):
    report = json.loads(
        polyana("analyze", *shift, "--param", "N=8", "--json", "--witnesses").stdout
    )
    (kernel,) = report["kernels"]
    (loop,), (flow,) = kernel["loops"], kernel["dependences"]
    assert (report["schema"], kernel["name"], kernel["parameters"]) == (1, "shift", [])
    assert loop.items() >= {"trip_count": "4", "trip_count_divisor": 4, "parallel": False}.items()
    assert flow["source"].items() >= {"statement": "S0", "array": "A", "line": 4}.items()
    assert flow.items() >= {"kind": "flow", "distance": [[4, 4]], "direction": ["<"]}.items()
    assert flow["witness"]["sink"] == {"i": 4}


@pytest.mark.parametrize("seed", range(10))
def test_json_formulas_mean_what_the_values_do(tmp_path, seed):
    nest = random_nest(seed, "c")
    (path := tmp_path / "nest.c").write_text(nest.text)
    (record,) = pa.analyze(path)["kernels"]
    touches, trips = nest.trace(N=5, M=-3)
    for loop in record["loops"]:
        for values, count in trips[loop["name"]]:
            assert (
                sympy.sympify(loop["trip_count"], {k: sympy.Integer(v) for k, v in values.items()})
                == count
            )
    for touch in touches:
        values = dict(zip(touch.loops, touch.indices), N=5, M=-3)
        assert eval(record["statements"][touch.statement]["domain"], values)


@pytest.mark.parametrize("options", [[], ["--jobs", "2"]])
def test_a_bad_file_loses_no_other(shift, tmp_path, options):
    (bad := tmp_path / "bad.py").write_text(
        "def f(N, A):\n    for i in range(N):\n        yield i\n"
    )
    result = polyana("analyze", bad, *shift, "--json", *options)
    report = json.loads(result.stdout)
    assert result.returncode == 1
    assert f"{bad}:3" in result.stderr
    assert "[2/2]" in result.stderr
    assert [kernel["name"] for kernel in report["kernels"]] == ["shift"]
    assert [error["line"] for error in report["errors"]] == [3]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--param", "Q=1"], "no parameter is named 'Q'; choose from N"),
        (["--param", "N"], "--param takes NAME=INTEGER"),
        (["--html", "other.c"], "the name of the page"),
        (["--html", "no/such/folder/page.html"], "cannot write"),
        (["--function", "g"], "choose from shift"),
        (["--limit", "speed=1"], "no limit is named 'speed'"),
        (["--limit", "isl_operations=5"], "past the limit of 5"),
    ],
)
def test_bad_options(shift, options, message):
    result = polyana("analyze", *shift, *options)
    assert result.returncode == 1
    assert message in result.stderr


def test_the_timeout_holds_inside_isl(tmp_path):
    # An equality knapsack in twelve indices, on which isl works for minutes.
    loops = "".join(f"for (long i{n} = 0; i{n} < 1000; i{n}++)\n" for n in range(12))
    a, b = (" + ".join(f"{pow(g, n + 9, 10**12 + 39)} * i{n}" for n in range(12)) for g in (17, 29))
    (hard := tmp_path / "hard.c").write_text(f"void f(double A[]) {{\n{loops}A[{a}] = A[{b}];\n}}")
    result = polyana("--timeout", "1", "--limit", f"isl_operations={10**15}", "analyze", hard)
    assert result.returncode == 1
    assert "no answer within the timeout of 1 s" in result.stderr
