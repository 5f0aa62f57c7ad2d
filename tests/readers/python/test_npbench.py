"""NPBench's kernels, unchanged, compute what NumPy does: run, compiled, and rescheduled."""

import pytest

import polyana as pa
from tests.support.external import needs_compiler, needs_npbench
from tests.support.npbench import benchmarks
from tests.support.numpy_judge import assert_runs_as

pytestmark = [needs_npbench, needs_compiler]
COMPLEX = (
    "contour_integral",
    "mandelbrot1",
    "mandelbrot2",
    "scattering_self_energies",
    "stockham_fft",
)
REFUSED = dict.fromkeys(COMPLEX, "complex")
REFUSED |= {"azimint_hist": "histogram", "cholesky2": "np.linalg.cholesky"}
VARIANTS = "numpy", "numba_n", "numba_np", "numba_npr", "numba_o", "numba_op", "numba_opr"
CASES = [(x, y) for x, z in benchmarks().items() for y in VARIANTS if z.path(y).exists()]


def check(name, variant):
    benchmark = benchmarks()[name]
    function = benchmark.entry(variant) if variant != "numpy" else None
    kernel = pa.load(benchmark.path(variant), function, like=benchmark.inputs())
    assert kernel.name == benchmark.entry(variant)
    functions = [kernel.run]
    if variant in VARIANTS[:2]:  # the others differ from these in little but their decorators
        kernels = kernel, kernel.auto_schedule().apply()
        functions += [x.compile(flags=["-O0"]) for x in kernels]
    assert_runs_as(functions, benchmark.function(variant), benchmark.inputs().values())


@pytest.mark.parametrize(("name", "variant"), CASES or [("", "")])
def test_it_gives_numpys_results_or_names_the_construct(name, variant):
    if name in REFUSED:
        with pytest.raises(pa.PolyanaError, match=REFUSED[name]):
            check(name, variant)
    else:
        check(name, variant)
