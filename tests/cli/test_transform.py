import ctypes
import json

import numpy as np
import pytest
from typer.testing import CliRunner

import polyana as pa
from polyana.cli.main import app
from polyana.runtime.compiler import build
from tests.support import native
from tests.support.external import EXAMPLES, needs_compiler

HEAD = "/* größe */\nvoid f(int n, double A[n][n]) {\n  A[0][0] = 1;\n#pragma scop\n"
LOOPS = """\tfor (int i = 1; i < n; i++)
\t\tfor (int j = 0; j < n - 1; j++)
\t\t\tA[i][j] = A[i - 1][j + 1];
"""
TAIL = "#pragma endscop\n  A[0][0] = 2;   \n}"
PYTHON = '''import numpy as np


@decorated
def f(n: int,
      A: np.ndarray):
    """Stays."""
    for i in range(n):
        for j in range(n):
            A[i, j] += np.sqrt(i)


def other():  # stays
    pass
'''
MLIR = """// stays
module {
  func.func private @f(%A: memref<4x5xf32>, %x: f32) {
    affine.for %i = 0 to 4 {
      affine.for %j = 0 to 5 {
        affine.store %x, %A[%i, %j] : memref<4x5xf32>
      }
    }
    return
  }
}
"""


def run(*arguments):
    return CliRunner().invoke(app, ["transform", *map(str, arguments)])


def problem(result):
    assert result.exit_code != 0 and not result.stdout
    return result.stderr + str(result.exception)


@pytest.fixture
def source(tmp_path):
    path = tmp_path / "f.c"
    path.write_text(HEAD + LOOPS + TAIL, encoding="utf-8")
    return path


@pytest.mark.parametrize(
    ("mark", "ending"), [(b"", b"\n"), (b"\xef\xbb\xbf", b"\r\n"), (b"", b"\r")]
)
def test_all_outside_the_scop_stays_byte_for_byte(source, mark, ending):
    head, loops, tail = (x.encode().replace(b"\n", ending) for x in (HEAD, LOOPS, TAIL))
    head = mark + b"// Latin-1: \xe4 \x0c" + ending + head
    source.write_bytes(original := head + loops + tail)
    result = run(
        source, "-s", "skew(j, by=i)", "-s", "tile(i=4, j=4)", "-o", source.with_name("g.c")
    )
    assert result.exit_code == 0 and source.read_bytes() == original
    written = source.with_name("g.c").read_bytes()
    assert written.startswith(head + b"\t") and written.endswith(ending + tail)
    assert not set(written.replace(ending, b"")) & set(b"\r\n")
    tiled = pa.load(source.with_name("g.c"))
    assert len(tiled.loops) == 4 and pa.verify(pa.load(source), tiled, n=11, compiled=False)


def test_an_illegal_step_prints_its_witness_and_no_code(source):
    assert "would now run first" in problem(run(source, "--step", "interchange(i, j)"))
    repaired = run(source, "--step", "interchange('i', \"j\")", "--repair")
    assert "skew('j', by='i', factor=1)" in repaired.stderr and "j2" in repaired.stdout


def test_nothing_is_overwritten_unless_asked(source):
    assert "--force" in problem(run(source, "-s", "reverse(j)", "-o", source))
    assert run(source, "-s", "reverse(j)", "--in-place").stdout == ""
    assert "j--" in source.read_text(encoding="utf-8")
    assert run(source, "-s", "reverse(j)", "-o", source, "--force").exit_code == 0
    assert "j++" in source.read_text(encoding="utf-8")


def test_saved_steps(source):
    saved = source.with_name("steps.json")
    assert (
        run(source, "--auto", "--tile-size", 4, "--parallel", "--json", "-o", saved).exit_code == 0
    )
    assert json.loads(saved.read_text())["version"] == 1
    assert "#pragma omp parallel for" in run(source, "--steps", saved).stdout
    assert "omp" not in run(source, "--steps", saved, "--no-openmp").stdout


def test_a_function_without_pragmas(tmp_path):
    path = tmp_path / "f.c"
    path.write_text(
        "// {\nstatic void f(int n, /* { */ double A[n][n])\n{\n" + LOOPS + "} // end\n"
    )
    printed = run(path, "-s", "reverse(j)").stdout
    assert printed.startswith("// {\nstatic void f(int n, /* { */ double A[n][n])\n{\n\tfor")
    assert printed.endswith(";\n} // end\n")
    path.write_text("double f(int n, double A[n][n]) {\n" + LOOPS + "return A[0][0];\n}\n")
    printed = run(path, "-s", "reverse(j)").stdout
    assert "j--" in printed and printed.endswith("return A[0][0];\n}\n")


def test_python_keeps_its_signature_and_docstring(tmp_path):
    (path := tmp_path / "f.py").write_text(PYTHON)
    printed = run(path, "-s", "interchange(i, j)").stdout
    rows, columns = "for i in range(n):", "for j in range(n):"
    assert printed == PYTHON.replace(f"{rows}\n        {columns}", f"{columns}\n        {rows}")


def test_mlir_keeps_what_is_around_the_function(tmp_path):
    (path := tmp_path / "f.mlir").write_text(MLIR)
    printed = run(path, "-s", "transform([i, j], [[0, 1], [1, 0]])").stdout
    assert printed.startswith("// stays\nmodule {\n  func.func private @f(")
    assert [loop.name for loop in pa.loads(printed, "mlir").loops] == ["j", "i"]


def test_other_languages_and_dotted_names():
    steps = ["-s", "tile({i.0: [8, 2], j.0: 4})", "-s", "parallelize(i.0_tile, private=False)"]
    assert "def jacobi_2d(" in run(EXAMPLES / "jacobi_2d.c", *steps, "--to", "python").stdout


@pytest.mark.parametrize(
    ("step", "message"),
    [
        ("reverse i", "write a step as a call"),
        ("reverse(print('x'))", "write a step as a call"),
        ("skew(j, by=)", "write a step as a call"),
        ("apply()", "no step is named 'apply'"),
        ("reverse(i, j)", "too many"),
        ("reverse(z)", "choose from i, j"),
    ],
)
def test_bad_steps(source, step, message):
    assert message in problem(run(source, "-s", step))


def transformed(tmp_path, name, text, *steps):
    (path := tmp_path / name).write_text(text)
    return run(path, *(x for step in steps for x in ("-s", step)))


def scop(before, loops, pragma="#pragma scop"):
    head = f"{before}\nvoid f(int n, double x[n][n]) {{\n"
    return f"{head}{pragma}\n{loops}\n#pragma endscop\n}}\n"


NEST = "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++)"
ROW = "for (int {0} = 0; {0} < n; {0}++) x[{1}][{0}] = {2};\n"


@needs_compiler
@pytest.mark.parametrize(
    ("text", "step"),
    [
        (scop("double j2 = 0.5;", f"{NEST} x[i][j] = j2;"), "skew(j, by=i)"),
        (scop("double j = 0.5;", ROW.format("j", 0, 1) + ROW.format("i", 1, "j")), "fuse(j, i)"),
        (scop("#define i_tile 3", f"{NEST} x[i][j] = i_tile;"), "tile(i=2)"),
        (
            scop("", f"{NEST} x[i][j] = j; /* to\nhere */", "#pragma scop /* from\nhere */"),
            "tile(i=2)",
        ),
        (
            scop(
                "",
                "for (int i = 0; i < n; i++) { double t = i + 1;\n"
                "for (int j = 0; j < n; j++) x[i][j] = t; }",
            ),
            "interchange(i, j)",
        ),
    ],
    ids=["new index", "fused index", "macro", "comments", "malloc"],
)
def test_the_whole_file_compiles_and_computes_the_same(tmp_path, text, step):
    result, arrays = transformed(tmp_path, "f.c", text, step), np.zeros((2, 3, 3))
    for code, array in zip((text, result.stdout), arrays):
        library = build(code, ["-Werror=implicit-function-declaration"])
        library.f(3, ctypes.c_void_p(array.ctypes.data))
    assert arrays[0].any() and np.array_equal(*arrays)
    if "aligned_alloc" in result.stdout:
        assert pa.verify(pa.loads(text), pa.loads(result.stdout), n=3, compiled=False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (scop("", f"static double s; {NEST} s += x[i][j];"), "move the static declaration"),
        (
            "double w; double g(double a) { return a * w; }\n"
            "void f(int n, double x[n][n]) { double w = 5;\n"
            f"#pragma scop\n{NEST} x[i][j] = g(j);\n#pragma endscop\n}}",
            "the global w, which is hidden",
        ),
    ],
    ids=["static", "hidden"],
)
def test_variables_that_the_new_code_could_not_name(tmp_path, text, message):
    assert message in problem(transformed(tmp_path, "f.c", text, "unroll(j, 2)"))


def test_annotations_are_not_lost_in_silence(tmp_path):
    text = scop("", f"#pragma omp parallel for\n{NEST} x[i][j] = 1;")
    result = transformed(tmp_path, "f.c", text, "reverse(j)")
    assert result.stderr == "note: f no longer has its #pragma omp\n"


@pytest.mark.parametrize("head", ["from numpy import *", "min = 3"])
def test_python_names_keep_their_meaning(tmp_path, head):
    text = f"""{head}
j2 = [5, 6, 7]
def f(n, A):
    for i in range(n):
        for j in range(n):
            A[i, j] = j2[i] + j
"""
    module, array = {}, np.zeros((3, 3))
    exec(transformed(tmp_path, "f.py", text, "skew(j, by=i)", "tile(i=2)").stdout, module)
    module["f"](3, array)
    assert array.tolist() == [[5, 6, 7], [6, 7, 8], [7, 8, 9]]


def test_mlir_keeps_its_attributes(tmp_path):
    head = '%x: f32 {llvm.noundef})\n      attributes {llvm.emit_c_interface, note = "{"} {\n'
    printed = transformed(
        tmp_path, "f.mlir", MLIR.replace("%x: f32) {\n", head), "tile(j=2)"
    ).stdout
    assert head in printed and len(pa.loads(printed, "mlir").loops) == 3


@needs_compiler
def test_a_named_tile_size_becomes_a_global_variable(source, tmp_path):
    result = run(source, "-s", "tile(j=Tj)")
    assert result.stdout.startswith("long Tj = 32;\n") and "Tj is a new global" in result.stderr
    assert ctypes.c_long.in_dll(native.build(result.stdout, tmp_path), "Tj").value == 32
    text = "def f(A):\n    for i in range(len(A)):\n        A[i] = i\n"
    (path := tmp_path / "f.py").write_text(text)
    exec(run(path, "-s", "tile(i=Ti)").stdout, names := {})
    names["f"](a := np.zeros(40))
    assert a.tolist() == list(range(40))
