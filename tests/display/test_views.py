import json
import pickle
import subprocess
import sys

import pytest

import polyana as pa
from polyana.display import page
from tests.support.views import Page, bundle, example, page_of

SEIDEL, MINUS = example("gauss_seidel.c"), "\N{MINUS SIGN}"


def test_constraints_are_a_grouped_matrix_beside_their_comparisons():
    rows = page_of(pa.FlatAffineConstraints.parse("(i)[N] : (i < N, i mod 2 == 0)")).rows
    assert rows[:4] == [
        ["dims", "symbols", "locals"],
        ["i", "N", "q0", "const"],
        ["1", "0", "-2", "0", "= 0", "i = 2q0"],
        ["-1", "1", "0", "-1", "≥ 0", f"i ≤ N {MINUS} 1"],
    ]
    assert "S0[t, i, j] → S0[t', i', j']" in page_of(SEIDEL.dependences()[0].relation).text


def test_a_kernel_is_its_source_with_marks():
    rows = page_of(example("matmul_update.c")).rows
    assert ["parallel i: Max(0, n) trips", "4", "  for (int i = 0; i < n; i++)"] in rows
    assert ["reduction k: Max(0, n) trips", "6", "      for (int k = 0; k < n; k++)"] in rows
    assert "serial t" in page_of(SEIDEL).text
    assert "n = 8; assuming steps >= 1" in page_of(SEIDEL.bind(n=8).assume("steps >= 1")).text
    assert bundle(SEIDEL)["text/plain"] == str(SEIDEL)


def test_a_reduction_beside_a_recurrence_is_serial():
    text = "def f(N, A, s):\n for i in range(1, N):\n  s[0] += A[i]\n  A[i] = A[i - 1]"
    (record,) = pa.loads(text, "python").loops.records()
    assert (record["reductions"], record["mark"]) == (("s",), "serial")


def test_a_transformed_kernel_does_not_show_its_old_source():
    kernel = example("matmul_update.c").schedule().interchange("i", "k").apply()
    rows = page_of(pickle.loads(pickle.dumps(kernel))).rows
    assert rows[0][0].startswith("reduction k") and rows[0][2] == "for k in range(0, n):"


def test_tables_are_still_sequences():
    found = SEIDEL.dependences()
    assert isinstance(found, list) and isinstance(SEIDEL.loops, tuple)
    assert example("transpose.c").dependences()[:0] == []
    assert pickle.loads(pickle.dumps(found[1:3])) == [found[1], found[2]]
    assert len(page_of(found[:2]).rows) == 3
    assert hash(SEIDEL.loops) == hash(tuple(SEIDEL.loops))


def test_records_and_rows():
    k = example("heat_1d.c")
    records = k.dependences().records()
    assert {x["distance"][1] for x in records} == {(-1, -1), (0, 0), (1, 1)}
    assert {(x["kind"], x["source"], x["loop"]) for x in records} == {("flow", "S0", "t")}
    assert json.dumps([records, k.loops.records(), k.statements.records()])
    assert ["x", "6", "2", "Max(0, n - 2)", "1", "parallel"] in page_of(k.loops).rows
    assert bundle(k.loops)["text/plain"].split("\n")[1].split()[:3] == ["t", "5", "1"]
    assert "possible flow" in page_of(example("histogram.py").dependences()).text


def test_long_results_are_cut_with_a_count():
    body = "".join(f"  A{n}[i] = 0\n" for n in range(150))
    arrays = ", ".join(f"A{n}" for n in range(150))
    k = pa.loads(f"def f(N, {arrays}):\n for i in range(N):\n{body}", "python")
    for shown in (page_of(k.statements).text, bundle(k.statements)["text/plain"]):
        assert "110 more rows" in shown and "A40[" not in shown
    for shown in (page_of(k).text, bundle(k)["text/plain"]):
        assert "32 more lines" in shown
    assert len(k.statements.records()) == 150
    wide = pa.FlatAffineConstraints(30, inequalities=[[1] * 30 + [n] for n in range(50)])
    assert "10 more rows; ... and 6 more columns" in page_of(wide).text


def test_a_verdict_shows_its_witness_and_source_lines():
    verdict = SEIDEL.schedule().interchange("t", "i").check()
    shown = page_of(verdict)
    assert shown.text.startswith(f"illegal {verdict.reason}")
    instance, line, code = shown.rows[1]
    assert (instance, line) == (str(verdict.witness.sink), "8") and code.startswith(
        "A[i][j] = 0.25"
    )


def test_a_schedule_shows_its_steps_and_both_codes():
    tiled = SEIDEL.schedule().tile({"t": 4, "i": 4})
    assert "do not use this code" in page_of(tiled).text
    text = page_of(tiled.repair()).text
    assert "skew('i', by='t', factor=1)" in text and "for (int t = 0; t < steps; t++)" in text
    assert tiled.repair().apply().to_c().strip() in text and "do not use" not in text
    singular = SEIDEL.schedule().transform(["i", "j"], [[1, 1], [1, 1]])
    assert "an outline only" in page_of(singular).text


def test_reports():
    report = pa.crosscheck(pa.parse_expr("d0 mod 4"))
    assert page_of(report).rows[0] == ["answer", "enumeration", "isl"]
    fine = [pa.Comparison(f"answer {n}", "isl", "agree") for n in range(60)]
    wrong = pa.Comparison("bounds", "isl", "differ", 1, "", "3", "4")
    shown = page_of(pa.CrosscheckReport("x", (*fine, wrong)))
    assert shown.text.startswith("differ") and "ours is 3, and isl gives 4" in shown.rows[1][1]
    assert page_of(pa.verify(SEIDEL, SEIDEL, steps=1, n=4, compiled=False)).text.startswith("agree")


def test_users_text_stays_text():
    markup = "<script>&amp;$x$</script>"
    k = pa.loads(
        f"void f(int n, int A[]) {{ for (int i = 0; i < n; i++) A[0] = i; /* {markup} */ }}"
    )
    named = pa.FlatAffineConstraints(1, inequalities=[[1, 0]], dim_names=[markup])
    pages = [page_of(x) for x in (k, named, k.schedule(), k.schedule().reverse("i").check())]
    pages.append(
        Page(page.page([page.section(k), page.error_section(markup, pa.LimitError(markup))]))
    )
    assert all(markup in shown.text and "script" not in shown.tags for shown in pages)


def test_a_view_past_a_limit_says_so():
    k = example("cholesky.c")
    with pa.limits(isl_operations=1, solver_steps=1):
        shown = page_of(k).text
    assert shown.startswith(repr(k)) and "polyana.limits(" in shown and "parallel" not in shown
    assert "parallel" in page_of(k).text


def test_a_listing_says_why_it_is_not_exact():
    k = example("histogram.py")
    reasons = [reason for x in k.statements for y in x.writes for reason in y.reasons]
    assert reasons and all(f"not exact {x}" in page_of(k).text for x in reasons)
    assert "not exact" not in page_of(SEIDEL).text


def test_the_page_is_self_contained():
    document = page.page([page.section(SEIDEL), page.section(SEIDEL.bind(n=1000))])
    shown = Page(document)
    assert len(shown.images) == 3 and all(x.startswith("data:") for x in shown.images)
    assert shown.tags.isdisjoint({"script", "link"}) and "http" not in shown.text
    assert "too many points" in shown.text and "serial t" in shown.text


def test_without_the_extra():
    script = """
import sys
import polyana as pa
assert not {"matplotlib", "IPython", "sympy", "rich", "pygments", "networkx"} & set(sys.modules)
sys.modules.update(dict.fromkeys(["matplotlib", "pygraphviz", "ipywidgets", "IPython"]))
from polyana.display.page import require_libraries as require
k = pa.loads("def f(N, A):\\n for i in range(N):\\n  A[0] = i", "python")
assert "serial" in str(k.loops) and "S0" in pa.to_dot(k) and "S0" in pa.to_graphml(k)
for call in (pa.plot, pa.explore, pa.to_svg, pa.load_ipython_extension, lambda _: require()):
    try:
        call(k)
    except pa.PolyanaError as error:
        print(error)
print(k.dependence_graph()._repr_html_())
"""
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert run.stdout.count("polyana[notebook]") == 6, run.stderr


@pytest.mark.parametrize("name", ["cholesky.c", "histogram.py", "sobel_tiled.mlir"])
def test_every_part_of_a_kernel_has_a_view(name):
    k = example(name)
    statement, dependence = k.statements[-1], k.dependences()[0]
    assert statement.text in page_of(statement).text
    assert statement.writes[0].text in page_of(statement.writes).text
    assert repr(dependence.witness()) in page_of(dependence).text
    assert page_of(k.loops[0]).rows[1][0] == k.loops[0].name
    trials = k.search([k.schedule()], lambda _: 7)
    assert page_of(trials).rows[1] == ["", "legal", "7"]
