import json

import pytest

import polyana as pa
from polyana.api.report import kernel_record
from polyana.cli.counts import add_counts, count_lines
from tests.support.external import EXAMPLES

MIXED = """
void f(int N, double A[N], double B[N], int row[N], double *C) {
  for (int i = 0; i < N; i++) {
    A[i] = A[i + 1];
    if (A[i] > 0) B[i] = 0;
    for (int j = 0; j < row[i]; j++) C[j] += 1;
  }
}
"""


def test_report_of_an_exact_kernel():
    lines = list(count_lines(pa.load(EXAMPLES / "matmul_update.c").assume("n >= 1")))
    assert lines[:4] == [
        "instances:",
        "  S0 on line 7: n**3",
        "flops: 2*n**3",
        "  leading term: 2*n**3",
    ]
    assert lines[-2:] == ["flops per byte at large sizes: n/12", "out of bounds: none found"]


def test_bounds_and_refusals_show_in_the_report():
    report = "\n".join(count_lines(pa.loads(MIXED, format="c").assume("N >= 1")))
    assert "S0 on line 4: N\n" in report
    assert "S1 on line 5: at most N (upper bound)" in report
    assert "S2 on line 6: unknown; the number of instances of S2 cannot be bounded" in report
    assert "line 4: A[i + 1] is out of bounds" in report
    assert "the source gives no extent: C" in report


def test_bounds_and_refusals_show_in_the_json():
    kernel = pa.loads(MIXED, format="c").assume("N >= 1")
    record = json.loads(json.dumps(add_counts(kernel_record(kernel), kernel)))
    assert [(s["count"], s["count_status"]) for s in record["statements"]] == [
        ("N", "exact"),
        ("UpperBound(N)", "upper bound"),
        (None, "refused"),
    ]
    assert record["flops"] is None and "cannot be bounded" in record["flops_reason"]
    assert {a["name"]: a["footprint"] for a in record["arrays"]}["A"] == "N + 1"
    assert record["dependences"][0]["count"] == "N - 1"
    witness = {"parameters": {"N": 1}, "indices": {"i": 0}, "cell": [1]}
    assert [fault["witness"] for fault in record["out_of_bounds"]] == [witness]
    assert record["unknown_extents"] == [["C", 0]]


def test_a_bound_never_reads_as_all_of_an_array():
    lines = list(count_lines(pa.loads(MIXED, format="c").assume("N >= 1")))
    details = lines[lines.index("  B: at most N (upper bound)") + 1]
    assert details.startswith("    read 0; written at most N (upper bound)")


@pytest.mark.parametrize(
    ("statement", "line"),
    [
        ("A[p[i]] += 1;", "at least 1/16 (lower bound)"),
        ("if (A[i] > 0) A[i] += 1;", "at most 1/8 (upper bound)"),
        # Both bounds are 16 * N, and must not cancel to an exact 1.
        (
            f"if (x > 0) A[p[i]] = {' + '.join('x' * 17)};",
            "about 1 (estimate from two upper bounds)",
        ),
    ],
)
def test_an_intensity_has_one_label(statement, line):
    loop = f"for (int i = 0; i < N; i++) {statement}"
    kernel = pa.loads(f"void f(int N, double x, double *A, long *p) {{ {loop} }}", format="c")
    assert f"flops per byte at large sizes: {line}" in count_lines(kernel)
    record = add_counts(kernel_record(kernel), kernel)
    assert f"({record['intensity_status']}" in line
    assert pa.crosscheck(kernel, points=20)
