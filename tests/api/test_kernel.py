import pickle
import re
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import pytest

import polyana as pa

SOURCE = """\
void f(int N, int lambda, double A[]) {
  /* déjà vu */
\tfor (int i = 0; i < N; i++) A[i + lambda] = A[i];
  for (int i = 0; i < N; i++) for (int j = 0; j < 4; j++) A[i] += 1;
}
"""


@pytest.fixture
def kernel():
    return pa.loads(SOURCE)


def test_loop_names(kernel):
    assert [(x.name, x.line, x.depth) for x in kernel.loops] == [
        ("i.0", 3, 1),
        ("i.1", 4, 1),
        ("j", 4, 2),
    ]
    with pytest.raises(pa.PolyanaError, match=r"ambiguous; choose from i\.0, i\.1"):
        kernel.loop("i")
    with pytest.raises(pa.UnknownNameError, match=r"i\.0, i\.1, j"):
        kernel.loop("k")


def test_bind_and_assume_give_new_kernels(kernel):
    assert kernel.assume("lambda >= N").loop("i.0").parallel
    assert kernel.assume("lambda == 0 || N mod 2 == 5").loop("i.0").parallel
    assert kernel.bind(**{"lambda": 0}).loop("i.0").parallel
    assert kernel.bind(N=8).assume("lambda >= N").loop("i.0").parallel
    assert kernel.bind(N=8).parameters == ("lambda",)
    assert not kernel.loop("i.0").parallel


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda k: k.bind(Q=1), "no parameter is named 'Q'; choose from N, lambda"),
        (lambda k: k.bind(N=2.5), "must be an integer"),
        (lambda k: k.assume("Q > 1"), "no parameter is named 'Q'"),
        (lambda k: k.assume("N >"), "cannot read"),
        (lambda k: k.assume("N / 2 > 1"), "cannot assume"),
        (lambda k: k.assume("print(N)"), "cannot assume"),
        (lambda k: k.assume("N * lambda > 1"), "not affine"),
        (lambda k: k.assume("N > 3 and N < 2"), "no possible"),
        (lambda k: k.assume("N > 3").bind(N=1), "given N > 3"),
        (lambda k: k.assume("-" * 500 + "N > 0"), "past the limit"),
    ],
)
def test_bad_changes(kernel, change, message):
    with pytest.raises(pa.PolyanaError, match=message):
        change(kernel)


def test_values_pickle_and_hash(kernel):
    statement = kernel.statements[0]
    flow = kernel.dependences(dataflow=True)[0]
    for value in (kernel, kernel.loops[2], statement, statement.reads[0], flow, flow.witness()):
        copy = pickle.loads(pickle.dumps(value))
        assert (copy, hash(copy), repr(copy)) == (value, hash(value), repr(value))
    assert kernel.loops[0] != kernel.bind(N=1).loops[0]


def test_errors_pickle():
    with pytest.raises(pa.SourceError) as caught:
        pa.loads("void f(int n) {\n for (int i = 0; i < n; i++) undeclared++;\n}")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (str(copy), copy.line) == (str(caught.value), 2)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "latin-1"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_files_as_editors_save_them(tmp_path, kernel, encoding, newline):
    path = tmp_path / "f.c"
    path.write_text(SOURCE, encoding, newline=newline)
    assert str(pa.load(path)) == str(kernel)


def test_bad_files(tmp_path):
    with pytest.raises(pa.SourceError, match="cannot read"):
        pa.load(tmp_path / "missing.c")
    with pytest.raises(pa.SourceError, match=r"\.c, \.mlir or \.py"):
        pa.load("notes.txt")
    with pytest.raises(pa.SourceError, match=r"2 kernels \(f, g\)"):
        pa.loads(SOURCE + SOURCE.replace("void f", "void g"))


def test_load_passes_over_a_helper_with_no_loops():
    text = "func.func @a() { return }\nfunc.func @b() { affine.for %i = 0 to 4 {}\nreturn }"
    assert pa.loads(text, format="mlir").name == "b"


def test_many_files_on_an_executor(tmp_path):
    good, bad = tmp_path / "good.c", tmp_path / "bad.c"
    good.write_text(SOURCE)
    bad.write_text("\nvoid f( {")
    with ProcessPoolExecutor(2) as processes:
        report = pa.analyze([bad, good], executor=processes, progress=True)
    assert report == pa.analyze([bad, good])
    assert [kernel["name"] for kernel in report["kernels"]] == ["f"]
    assert [(error["file"], error["line"]) for error in report["errors"]] == [(str(bad), 2)]


def test_the_command_starts_without_numpy():
    code = "import sys, polyana.cli.main; print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"


def test_import_leaves_heavy_libraries_unloaded():
    heavy = {"numpy", "sympy", "networkx", "matplotlib", "scipy", "pcpp", "rich", "IPython"}
    code = "import sys, polyana; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    )
    assert heavy.isdisjoint(loaded.stdout.split())
    api = "".join(path.read_text() for path in Path(pa.api.__file__).parent.rglob("*.py"))
    deferred = set(re.findall(r"^ {8}from (polyana\S+) import", api, re.MULTILINE))
    assert deferred and not deferred & set(loaded.stdout.split())  # else they belong at the top


def test_an_executor_must_be_one():
    with pytest.raises(pa.InvalidArgumentError, match="Executor, not 3"):
        pa.analyze("examples/lu.c", executor=3)
