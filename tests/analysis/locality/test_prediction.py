import pickle

import numpy as np
import pytest

import polyana as pa
from polyana.analysis.locality import caches, sampling
from polyana.runtime.compiler import build
from tests.support.caches import SOURCES, lru_misses, traced
from tests.support.external import EXAMPLES, needs_compiler

pytestmark = needs_compiler
PRODUCT = pa.load(EXAMPLES / "matmul_update.c")


def square(n):
    return {"N": n, **dict.fromkeys("ABC", (n, n))}


@pytest.mark.parametrize("name", SOURCES)
def test_a_short_run_is_exact_at_every_size(name):
    profile = pa.loads(SOURCES[name], "python").reuse_profile(32, **square(13))
    lines, (sizes, misses) = traced(SOURCES[name], 13, 32), profile.curve()
    assert profile.exact and profile.accesses == len(lines)
    for capacity in (1, 2, 5, 17, 40, 200):
        expected = len(lru_misses(lines, capacity))
        assert profile.misses(32 * capacity) == expected == misses[sizes <= 32 * capacity][-1]


FLAT = """void f(int n, double *A, float *B) {
  for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) A[j * n + i - 3] += B[i + j] + B[16 * j];
}"""
LONG = {
    "product": lambda: (pa.loads(SOURCES["product"], "python"), square(101)),
    "strides": lambda: (pa.loads(SOURCES["strides"], "python"), square(701)),
    "choice": lambda: (pa.loads(SOURCES["choice"], "python"), square(900)),
    "flat": lambda: (pa.loads(FLAT), {"n": 603}),
    "triangle": lambda: (pa.load(EXAMPLES / "cholesky.c"), {"n": 190}),
    "tiled": lambda: (PRODUCT.schedule().tile({"i": 16, "j": 24}).reverse("j"), {"n": 99}),
    "skewed": lambda: (
        pa.load(EXAMPLES / "gauss_seidel.c").auto_schedule(tile=16),
        {"n": 150, "steps": 20},
    ),
}


@pytest.mark.parametrize("name", LONG)
def test_an_estimate_is_within_its_bound_of_the_simulator(name):
    x, sizes = LONG[name]()
    profile = x.reuse_profile(**sizes)
    for size in ("1K", "8K", "64K", "1M"):
        (truth,), found = x.simulate_cache([size], **sizes), profile.at(size)
        assert not found.exact and isinstance(found.misses, pa.Estimate)
        assert found.accesses == truth.accesses
        allowed = 0.03 * truth.misses + 0.0005 * truth.accesses
        assert abs(int(found.misses) - truth.misses) <= min(found.error, allowed)
        assert int(found.compulsory) == pytest.approx(truth.compulsory, rel=0.01)
        assert found.by_statement.keys() == truth.by_statement.keys()
        for array, count in truth.by_array.items():
            assert abs(int(found.by_array[array]) - count) <= allowed
        assert sum(map(int, found.by_array.values())) == int(found.compulsory) + int(found.capacity)


@pytest.mark.parametrize("n", [80_000, 10**7])
def test_sizes_that_no_trace_could_reach(n):
    found = PRODUCT.cache_misses("32K", n=n)
    assert (found.accesses, int(found.compulsory)) == (4 * n**3, 3 * n * n // 8)
    assert abs(int(found.misses) - (n**3 + n**3 // 8 + n * n // 8)) <= found.error < n**3 / 100
    assert pickle.loads(pickle.dumps(found)) == found


def test_first_touches_of_a_slanted_solid():
    kernel = pa.loads("""void f(int n, double A[n][n][n]) { for (int i = 0; i < n; i++)
        for (int j = 0; j <= i; j++) for (int k = 0; k <= j; k++) A[i][j][k] = 0; }""")
    lines = sum((4000 - j) * (j // 8 + 1) for j in range(4000))
    assert int(kernel.cache_misses(4096, n=4000).compulsory) == pytest.approx(lines, rel=0.002)


def test_arrays_with_no_cells():
    kernel = pa.loads("""void f(int n, int m, double A[n][m], double x) {
        for (int i = 0; i < n; i++) { if (x > 0) A[i][0] = 0; A[i][1] = 0; } }""")
    for sizes in ({"n": 0, "m": 2}, {"n": 5, "m": 0}):
        assert int(kernel.cache_misses(4096, **sizes).misses) == 0


def test_variables_of_a_loop_are_where_they_were_in_the_last_iteration():
    kernel = pa.loads("""void f(int n, double A[n]) { for (int i = 0; i < n; i++) {
        double t[16], x = A[i]; int at = i % 2; t[8 * at] = x; } }""")
    assert kernel.cache_misses(4096, n=80).by_array == {"A": 10, "t": 2}
    packed = PRODUCT.schedule().tile({"j": 8, "k": 8}).pack("B", at="k_tile")
    assert packed.simulate_cache(["1M"], n=16)[0].misses == 3 * 32 + 8


def test_a_run_that_is_slow_to_sample_is_traced(monkeypatch):
    monkeypatch.setattr(sampling, "_TRACE_WORK", 100_000)
    kernel = pa.loads("""void f(int n, short A[n * n]) {
        for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) A[17 * i] = A[j * n + j]; }""")
    found = kernel.cache_misses(4096, n=709)
    assert found.exact and found.accesses > sampling.FEW_ACCESSES
    assert found.misses == kernel.simulate_cache([4096], n=709)[0].misses


def stores(type, cell):
    return pa.loads(
        f"""func.func @f(%A: {type}, %x: {cell}) {{
          affine.for %i = 0 to 8 {{ affine.for %j = 0 to 8 {{
            affine.store %x, %A[%i, %j] : {type} }} }} return }}""",
        "mlir",
    )


def c_stores(declaration, cell="A[i][j]"):
    loops = "for (int i = 0; i < 8; i++) for (int j = 0; j < 8; j++)"
    return pa.loads(f"struct P {{ double x, y; }}; void f({declaration}) {{ {loops} {cell} = 0; }}")


def test_layouts_that_are_not_modelled_are_labelled():
    loops = " for i in range(8):\n  for j in range(8):\n   A[i, j] = 0\n"
    passed = pa.loads("def f(A):\n" + loops, "python")
    made = f"import numpy as np\ndef f():\n A = np.empty((8, 8), order='F')\n{loops} return A"
    unknown = stores("memref<8x8xvector<2x2xf32>>", "vector<2x2xf32>")
    for kernel, given in [
        (c_stores("struct P A[8][8]", "A[i][j].x"), {}),
        (c_stores("double **A"), {"A": (8, 8)}),
        (stores("memref<8x8xf64, strided<[1, 8]>>", "f64"), {}),
        (stores("memref<8x8xf64, affine_map<(i, j) -> (j, i)>>", "f64"), {}),
        (unknown, {}),
        (passed, {"A": np.zeros((8, 8), order="F")}),
        (passed, {"A": np.zeros((8, 16))[:, ::2]}),
        (pa.loads(made, "python"), {}),
    ]:
        found = kernel.cache_misses(4096, **given)
        assert not found.exact and "A" in found.notes[0]
    assert not unknown.simulate_cache([4096])[0].exact
    assert unknown.cache_misses(4096, A=np.zeros((8, 8), np.float16)).misses == 2
    assert stores("memref<8x8xf64, strided<[8, 1]>>", "f64").cache_misses(4096).exact
    with pytest.raises(pa.UnsupportedError, match="size of a cell of A"):
        unknown.footprint(in_bytes=True)


def test_cells_have_the_size_that_gcc_gives_them():
    types = ["long double", "float _Complex", "_Complex double", "long double _Complex"]
    types += ["unsigned __int128", "_Float16", "_Float128", "_Complex short"]
    sizes = ", ".join(f"sizeof({type})" for type in types)
    library = build(f"int size(int n) {{ int sizes[] = {{{sizes}}}; return sizes[n]; }}")
    for number, type in enumerate(types):
        assert c_stores(f"{type} A[8][8]").footprint(in_bytes=True) == 64 * library.size(number)
    wide = c_stores("long double A[8][8]")
    assert wide.cache_misses(4096).misses == wide.simulate_cache([4096])[0].misses == 16


@pytest.mark.parametrize(
    ("cell", "size"), [("bf16", 2), ("i24", 4), ("vector<3xf32>", 16), ("complex<f64>", 16)]
)
def test_cells_of_mlir_types_that_numpy_lacks(cell, size):
    assert stores(f"memref<8x8x{cell}>", cell).footprint(in_bytes=True) == 64 * size


def test_tiling_shows_in_traffic_and_in_the_roofline():
    tiled = PRODUCT.schedule().tile({"i": 32, "j": 32, "k": 32})
    before, after = (
        x.roofline("32K,64M", peak=1e10, bandwidths=[1e10, 1e9], n=512) for x in (PRODUCT, tiled)
    )
    (truth,) = tiled.simulate_cache(["32K"], n=256)
    assert float(after.levels[0].intensity) == pytest.approx(truth.intensity, rel=0.05)
    assert before.attainable == pytest.approx(2 / (64 + 8) * 1e10, rel=0.02)
    assert after.attainable == 1e10
    assert PRODUCT.tile_intensity({"i": 32, "j": 32, "k": 32}) * 3 == 8


def test_tile_sizes_by_misses_beat_those_by_footprint():
    def misses(**options):
        sizes = PRODUCT.tile_sizes(["i", "j", "k"], 8192, multiple_of=8, n=128, **options)
        return PRODUCT.schedule().tile(sizes).simulate_cache([8192], n=128)[0].misses

    assert misses(by="misses") < 0.9 * misses()


def test_reads_of_one_cell_are_in_the_graph_on_request():
    inputs = [d for d in PRODUCT.dependences(reuse=True) if d.kind == "input"]
    assert {(d.array, d.depth) for d in inputs} == {("B", 1), ("A", 2), ("C", 3)}
    edges = PRODUCT.dependence_graph(reuse=True).number_of_edges()
    assert edges == PRODUCT.dependence_graph().number_of_edges() + 3
    assert "reads" in str(inputs[0].witness())


def test_an_access_under_a_test_of_data_is_labelled():
    kernel = pa.loads(
        "void f(int n, double *A, double *B) { for (int i = 0; i < n; i++) if (A[i]) B[i] = 0; }"
    )
    found = kernel.cache_misses(4096, n=80)
    assert not found.exact and int(found.misses) == 20 and "tests of data" in repr(found)


def test_with_no_size_the_cache_is_this_machines(tmp_path, monkeypatch):
    monkeypatch.setattr(caches, "_DESCRIPTIONS", tmp_path)
    with pytest.raises(pa.InvalidArgumentError, match="does not describe its caches; pass"):
        PRODUCT.cache_misses(n=8)
    for number, kind in enumerate(["Instruction", "Data"]):
        (folder := tmp_path / f"index{number}").mkdir()
        for name, text in {"size": "48K", "type": kind, "ways_of_associativity": "12"}.items():
            (folder / name).write_text(text + "\n")
    assert repr(PRODUCT.cache_misses(n=8)).startswith("48 KiB (this machine's): 24 misses")
    assert [level.ways for level in PRODUCT.simulate_cache(n=8)] == [12]


BEFORE_THE_START = "void f(int n, double A[n]) { for (int i = 0; i < n; i++) A[-1 - i] = 0; }"
UNSHAPED = pa.loads(SOURCES["product"], "python")


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda: PRODUCT.cache_misses(4096), "pass n=1000"),
        (lambda: PRODUCT.cache_misses(4096, N=8), "no parameter or array is named 'N'"),
        (lambda: PRODUCT.cache_misses(4800, 12, n=8), "multiple of 8"),
        (lambda: PRODUCT.cache_misses(100, n=8), "multiple of 64"),
        (lambda: PRODUCT.cache_misses("big", n=8), "32K"),
        (lambda: PRODUCT.cache_misses(0, n=8), "positive"),
        (lambda: PRODUCT.cache_misses([4096, 8192], n=8), "one size"),
        (lambda: PRODUCT.simulate_cache([(4096, 5)], n=8), "sets of 5"),
        (lambda: PRODUCT.simulate_cache([], n=8), "at least one"),
        (lambda: PRODUCT.cache_misses(4096, n=10**9), "too large"),
        (lambda: PRODUCT.cache_misses(2**70, 2**66, n=8), "at most"),
        (lambda: pa.loads(BEFORE_THE_START).cache_misses(4096, n=10**7), "out of range"),
        (lambda: pa.loads("def f(A): A[1:, :] = 0", "python").cache_misses(64), r"A=\(1000, 1000"),
        (lambda: UNSHAPED.cache_misses(4096, N=8), r"A=\(1000, 1000\)"),
        (lambda: UNSHAPED.cache_misses(4096, **square(8) | {"A": (8,)}), "rank 2"),
        (lambda: UNSHAPED.cache_misses(4096, **square(8) | {"N": 9}), "out of range"),
    ],
)
def test_an_error_says_what_to_pass(ask, message):
    with pytest.raises(pa.PolyanaError, match=message):
        ask()


def test_arrays_give_their_shapes_and_types():
    arrays = {name: np.zeros((8, 8), np.float32) for name in "ABC"}
    assert UNSHAPED.cache_misses(4096, N=8, **arrays).by_array == dict.fromkeys("ABC", 4)


def test_the_search_has_a_limit():
    with pytest.raises(pa.LimitError, match="locality_steps"), pa.limits(locality_steps=1000):
        PRODUCT.cache_misses(4096, n=1000)
