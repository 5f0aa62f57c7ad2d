"""`mlir-opt` accepts what is written, `mlir-runner` agrees with `run`, and it reads back alike."""

import re

import numpy as np
import pytest

import polyana as pa
from tests.support.external import EXAMPLES, needs_mlir, needs_polybench
from tests.support.mlir import flags, kernel_of, mlir_opt, run_mlir
from tests.support.nests import EXTENT, LANGUAGES, RANKS, random_nest
from tests.support.polybench import ENTRIES, load_polybench
from tests.support.running import unguarded


def loops_of(kernel):
    return [(loop.name, loop.depth, loop.parallel) for loop in kernel.loops]


def assert_runs_alike(cases, **options):
    """Each case is a kernel and its arguments. All go through one run of the tools."""
    texts = [
        re.sub(r"@(\w+)", rf"@\1_{k}", kernel.to_mlir(**options))
        for k, (kernel, _) in enumerate(cases)
    ]
    calls = [(f"{kernel.name}_{k}", values) for k, (kernel, values) in enumerate(cases)]
    for text, (kernel, values), found in zip(texts, cases, run_mlir("\n".join(texts), calls)):
        copies = {k: x.copy() if isinstance(x, np.ndarray) else x for k, x in values.items()}
        kernel.run(**copies)
        assert found
        for name, cells in found.items():
            np.testing.assert_array_equal(cells, copies[name], text)


@pytest.mark.parametrize("language", LANGUAGES)
def test_random_nests_read_back_alike(language):
    for seed in range(10):
        kernel = unguarded(pa.loads(random_nest(seed, language).text, language))
        assert loops_of(pa.loads(kernel.to_mlir(), "mlir")) == loops_of(kernel), seed


@needs_mlir
@pytest.mark.parametrize("language", LANGUAGES)
def test_random_nests_run_alike(language):
    rng = np.random.default_rng(0)
    values = {name: rng.integers(0, 1009, (EXTENT,) * rank) for name, rank in RANKS.items()}
    values |= {"N": 6, "M": 5, "s": np.array(7) if language == "mlir" else 7}
    kernels = [pa.loads(random_nest(seed, language).text, language) for seed in range(8)]
    dtypes = {"dtypes": dict.fromkeys(RANKS, "int64")} if language == "python" else {}
    # Python does not say that an argument is an array unless it is used as one.
    scalars = [{x: 0 for x in "ABV" if f"%{x}: memref" not in k.to_mlir()} for k in kernels]
    assert_runs_alike([(k, values | x) for k, x in zip(kernels, scalars)], **dtypes)


@needs_mlir
def test_examples_are_accepted_and_read_back_alike():
    kernels = [
        k
        for file in sorted(EXAMPLES.glob("*.*"))
        if file.suffix != ".md"
        for k in pa.load_all(file)
    ]
    texts = [kernel.to_mlir() for kernel in kernels]
    mlir_opt("// -----\n".join(texts), "--split-input-file")
    assert [loops_of(pa.loads(text, "mlir")) for text in texts] == list(map(loops_of, kernels))


@needs_mlir
@needs_polybench
def test_polybench_is_all_affine_and_reads_back_alike():
    kernels = list(map(load_polybench, ENTRIES))
    texts = [kernel.to_mlir() for kernel in kernels]
    assert not re.search(r"scf\.for|memref\.(load|store)", mlir_opt("\n".join(texts)))
    assert [loops_of(pa.loads(text, "mlir")) for text in texts] == list(map(loops_of, kernels))


C = """
void mixed(int n, float x, unsigned char u[8], short h[8], unsigned w[8], double d[8], float f[8]) {
  for (int i = n - 1; i >= 0; i -= 1) {
    int t = u[i] * 3 - h[i];
    double row[2];
    row[0] = t / 2 + t % 3;
    row[1] = i > 0 && d[i - 1] > 0 ? d[i - 1] : x;
    u[i] = t >> 1;
    h[i] = ~h[i] ^ (w[i] / 7u > 9u);
    w[i] = w[i] * 2654435761u + (h[i] < w[i]);
    x = f[i] = x * 0.1f + f[i / 2] * 0.1;
    if (i != 3 || !u[i]) d[i] = fabs(row[0]) + fmax(row[1], 0.5); else d[u[i] % 8] = -sqrt(i);
  }
  for (int j = 0; j < u[0] % 8; j++) for (int k = 7; k > j; k -= 2) d[k] += j - k;
}
"""
PYTHON = """
def mixed(n, A, K):
    T = np.zeros(n)
    for i in reversed(range(0, n, 2)):
        A[i], A[i + 1] = A[i + 1] % 0.75, A[i] // -0.5
        T[i] = min(A[i], 0.25) + max(i, 3, n - 6) / 2
        K[i] = K[i] // -3 + K[i + 1] % 5 + abs(K[i]) + (i - 3) // 2
    for j in range(n):
        A[j] += T[(j - 3) % 8]
"""


@needs_mlir
def test_types_and_operators_of_c():
    rng = np.random.default_rng(0)
    types = {"u": np.uint8, "h": np.int16, "w": np.uint32}
    values = {name: rng.integers(0, 2**32, 8).astype(type) for name, type in types.items()}
    values |= {"d": rng.normal(size=8), "f": rng.normal(size=8).astype(np.float32)}
    assert_runs_alike([(pa.loads(C), values | {"n": 8, "x": 1.5})])


@needs_mlir
def test_operators_of_python():
    rng = np.random.default_rng(0)
    values = {"n": 8, "A": rng.normal(0, 3, 8), "K": rng.integers(-99, 99, 8)}
    kernel = pa.loads("import numpy as np\n" + PYTHON, "python")
    assert_runs_alike([(kernel, values)], dtypes={"K": "int64"})


@needs_mlir
def test_transformed_kernels():
    kernel = pa.loads(
        """void relax(int n, double A[n][n]) {
          for (int i = 1; i < n; i++) for (int j = 1; j < n; j++) A[i][j] += A[i - 1][j] / 2;
        }"""
    )
    start = kernel.schedule()
    schedules = [
        start.skew("j", by="i", factor=2).tile({"i": 3, "j": 4}),
        start.reverse("j").parallelize("j"),
        start.interchange("i", "j").unroll("i", 4),
    ]
    kernels = [schedule.apply() for schedule in schedules]
    values = {"n": 11, "A": np.random.default_rng(0).normal(size=(11, 11))}
    assert_runs_alike([(k, values) for k in kernels])
    assert [flags(pa.loads(k.to_mlir(), "mlir")) for k in kernels] == list(map(flags, kernels))
    assert "affine.parallel" in kernels[1].to_mlir()
    assert "scf." not in "".join(k.to_mlir() for k in kernels)


@needs_mlir
def test_parallel_marks_keep_their_reductions_and_private_variables():
    bodies = [
        "for (int j = 0; j < n; j++) y[j] -= A[i][j] * x[i];",
        "for (int j = 0; j < n; j++) if (A[i][j] > y[0]) y[0] = A[i][j];",
        "{ for (int j = 0; j < n; j++) y[j] = A[i][j]; x[i] = y[0] + y[n - 1]; }",
        "{ t = x[i] + 1; t *= t; A[i][0] = t; }",
    ]
    head = "void f(int n, double A[n][n], double x[n], double y[n]) { double t; "
    kernels = [pa.loads(f"{head} for (int i = 0; i < n; i += 2) {x} }}", "c") for x in bodies]
    marked = [k.schedule().parallelize("i", reductions=True, private=True).apply() for k in kernels]
    assert all("affine.parallel (%i)" in kernel.to_mlir() for kernel in marked)
    A = np.random.default_rng(0).integers(-9, 9, (6, 6)).astype(float)
    assert_runs_alike([(k, {"n": 6, "A": A, "x": A[0].copy(), "y": A[1].copy()}) for k in marked])


@needs_mlir
def test_a_function_keeps_its_signature():
    signature = (
        "(%n: i32, %s: memref<f32>, %K: memref<?xindex, strided<[2], offset: ?>, 1>, %b: i1)"
        " -> (index, memref<4xf32>)"
    )
    text = f"""func.func @f{signature} {{
      %stop = arith.index_cast %n : i32 to index
      %out = memref.alloc() : memref<4xf32>
      affine.for %i = 0 to %stop {{
        %x = affine.load %s[] : memref<f32>
        %k = affine.load %K[%i] : memref<?xindex, strided<[2], offset: ?>, 1>
        scf.if %b {{ memref.store %x, %out[%k] : memref<4xf32> }}
      }}
      return %stop, %out : index, memref<4xf32>
    }}"""
    written = pa.loads(text, "mlir").to_mlir()
    assert signature in written and "dealloc" not in mlir_opt(written)


@needs_mlir
def test_awkward_names():
    text = "def größe(c0, cst, grosse, größe):\n"
    text += "  for mod in range(c0): größe[mod] = grosse[mod] + cst + 1.0"
    written = pa.loads(text, "python").to_mlir()
    assert "(%c0: index, %cst: f64, %grosse: memref<?xf64>, %grosse_1: memref<?xf64>)" in written
    assert flags(pa.loads(mlir_opt(written), "mlir")) == [True]


def test_assumptions_read_back():
    kernel = pa.loads(
        "void f(long n, long k, double *A) { for (long i = 0; i < n; i++) A[i+k] = A[i]; }"
    )
    assert flags(pa.loads(kernel.assume("k >= n").to_mlir(), "mlir")) == [True]
    assert flags(pa.loads(kernel.to_mlir(), "mlir")) == [False]


def test_what_is_not_modelled_is_refused():
    with pytest.raises(pa.UnsupportedError, match=r"any\.thing"):
        kernel_of('"any.thing"() : () -> ()').to_mlir()
    copy = "%x = affine.load %A[0] : memref<2xbf16>\naffine.store %x, %A[1] : memref<2xbf16>"
    with pytest.raises(pa.UnsupportedError, match="the type of A"):
        kernel_of(copy, "%A: memref<2xbf16>").to_mlir()
