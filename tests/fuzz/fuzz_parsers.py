"""Coverage-guided fuzzing of the parsers, outside CI: only a `PolyanaError` may come out.

    pip install atheris
    python -m tests.fuzz.fuzz_parsers TARGET CORPUS_FOLDER -max_total_time=600

TARGET is a key of `TARGETS`. An empty corpus folder is seeded from the project's own inputs.
Each find becomes a test beside the parser that it broke.
"""

import contextlib
import random
import re
import sys
from pathlib import Path

import atheris

# Instrumenting is slow, so the C target loads the layers below its reader without it.
if sys.argv[1:2] == ["c"]:
    import polyana.passes.finishing

with atheris.instrument_imports(include=["polyana"]):
    import polyana as pa
    import polyana.openscop.reading
    import polyana.readers.c
    import polyana.readers.mlir
    import polyana.readers.python
    import polyana.sparse

from tests.openscop import test_reading
from tests.readers.mlir import test_linalg, test_whiles
from tests.support.external import EXAMPLES
from tests.support.nests import random_nest

_TOKEN = re.compile(r"\s+|[\w%#.]+|.", re.DOTALL)
_ASSUMED = pa.loads("def f(N: int, M: int, A):\n for i in range(N):\n  A[i] = M", format="python")


def kernel_target(language, suffix):
    def parse(text):
        kernel = pa.loads(text, format=language)
        return kernel.dependences(), [loop.trip_count_divisor for loop in kernel.loops]

    seeds = [path.read_text() for path in sorted(EXAMPLES.glob(f"*{suffix}"))]
    return parse, seeds + [random_nest(seed, language).text for seed in range(5)]


def openscop_target():
    def parse(text):
        kernel = pa.loads(text, format="openscop")
        return kernel.dependences(), kernel.to_openscop()

    names = "heat_1d.c", "histogram.py", "red_black.c", "back_substitution.c"
    unions = [test_reading.random_statement(random.Random(seed), 0)[0] for seed in range(3)]
    written = [pa.load(EXAMPLES / name).to_openscop() for name in names]
    return parse, [test_reading.SHIFT, *map(test_reading.scop, unions), *written]


def linalg_target():
    cases = test_linalg.PROGRAMS + test_linalg.operations("tensor")[::3]
    return kernel_target("mlir", ".mlir")[0], [*test_linalg.functions(cases), test_whiles.TEXT]


def c_target():
    """Short seeds with no `#include`, which would start the compiler. Only reading is fuzzed."""
    from tests.readers.c import test_aliasing, test_constructs, test_cpp, test_fragments

    def parse(text):
        with pa.limits(macro_tokens=50_000, seconds=5):
            return pa.Kernel.from_program(
                pa.loads(text, format="c++" if "::" in text else "c").program
            )

    head = "struct point { double x, y; }; struct node { double value; struct node *next; };\n"
    head += "static void swap(long *a, long *b) { long t = *a; *a = *b; *b = t; }\n"
    signature = "void f(int n, int m, long *A, double *B, double *X, double **R, struct node *list)"
    bodies = [*test_constructs.CASES.values(), *test_aliasing.SERIAL, *test_aliasing.PARALLEL]
    seeds = [f"{head}{signature} {{ {body} }}" for body in bodies]
    return parse, [*seeds, test_fragments.MATVEC, re.sub("#include.*", "", test_cpp.SOURCE)]


TARGETS = {
    "c": c_target(),
    "python": kernel_target("python", ".py"),
    "mlir": kernel_target("mlir", ".mlir"),
    "linalg": linalg_target(),
    "openscop": openscop_target(),
    "map": (
        lambda text: str(pa.AffineMap.parse(text).simplify()),
        ["affine_map<(i, j)[N] -> ((i * 4 + N) mod 4 - j ceildiv N, -i floordiv 0x10)>"],
    ),
    "set": (
        lambda text: str(pa.IntegerSet.parse(text).simplify()),
        ["(i)[N] : (i >= 0, N - i mod 3 == 1, i <= 4)"],
    ),
    "constraints": (
        lambda text: str(pa.FlatAffineConstraints.parse(text)),
        ["(i, j)[N] : (0 <= i < N, j mod 2 == 0)"],
    ),
    "dense": (
        lambda text: str(pa.DenseElements.parse(text)),
        [
            "dense<[[1, -2], [3, 4]]> : tensor<2x2xsi8>",
            'dense<"0x0000803F"> : vector<1xf32>',
            "dense<[1.5e3, 0x7FC00000]> : tensor<2xf32>",
            "dense<true> : tensor<i1>",
        ],
    ),
    "assumption": (_ASSUMED.assume, ["N >= 4 and not min(N, M) % 4 == 0 || 0 < -M // 2 <= N * 2"]),
    "steps": (
        _ASSUMED.schedule().replay,
        [_ASSUMED.schedule().shift("i", 1).tile({"i": 4}).unroll("i", 2).to_json()],
    ),
    "sparse": (
        lambda text: pa.sparse.compile(text, formats={"A": "csr"}, compiled=False).to_python(),
        ["y[i] += A[i, j] * x[i + j] - 2.5 * -(B[2, j] + c)"],
    ),
}


def mutate(data, max_size, seed):
    """Half of the changes move whole tokens, which gets past the lexers."""
    rng, tokens = random.Random(seed), _TOKEN.findall(data.decode(errors="replace"))
    if not tokens or rng.random() < 0.5:
        return atheris.Mutate(data, max_size)
    at, source = rng.randrange(len(tokens)), rng.randrange(len(tokens))
    tokens[at : at + rng.choice([0, 1, 1, 3])] = tokens[source : source + rng.choice([0, 1, 1, 5])]
    return "".join(tokens).encode()[:max_size]


def main():
    parse, seeds = TARGETS[sys.argv.pop(1)]
    corpus = Path(sys.argv[1])
    corpus.mkdir(parents=True, exist_ok=True)
    if not any(corpus.iterdir()):
        for number, text in enumerate(seeds):
            (corpus / f"seed-{number}").write_text(text)

    def attempt(data):
        with contextlib.suppress(pa.PolyanaError), pa.limits(isl_operations=200_000, seconds=10):
            parse(data.decode(errors="replace"))

    atheris.Setup(sys.argv, attempt, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
