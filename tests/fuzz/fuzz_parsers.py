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

with atheris.instrument_imports(include=["polyana"]):
    import polyana as pa
    import polyana.readers.c
    import polyana.readers.mlir
    import polyana.readers.python
    import polyana.sparse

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


TARGETS = {
    "c": kernel_target("c", ".c"),
    "python": kernel_target("python", ".py"),
    "mlir": kernel_target("mlir", ".mlir"),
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
        with contextlib.suppress(pa.PolyanaError), pa.limits(isl_operations=200_000):
            parse(data.decode(errors="replace"))

    atheris.Setup(sys.argv, attempt, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    main()
