"""The divisions left in random expressions, by `simplify` and by MLIR's simplifier.

Every result of either is evaluated beside the original. `same_answers` says that none of ours
is wrong. MLIR's wrong results are named in the peer's column, and still count in its favour.
"""

import random
import re
import subprocess

import polyana as pa
from benchmarks.harness import Result
from polyana.checking.evaluation import values_at
from tests.support.expressions import NUM_DIMS, NUM_SYMBOLS, count_divisions, random_expr

COUNT = 5000


def simplified_by_mlir(maps: list[pa.AffineMap]) -> list[pa.AffineMap]:
    uses = "\n".join(f'"test.use"() {{map = affine_map<{each}>}} : () -> ()' for each in maps)
    options = ["--allow-unregistered-dialect", "--mlir-print-local-scope"]
    output = subprocess.run(
        ["mlir-opt-22", "--affine-simplify-structures", *options],
        input=f"func.func @uses() {{\n{uses}\nreturn\n}}",
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    return [pa.AffineMap.parse(text) for text in re.findall(r"map = (affine_map<.*>)\}", output)]


def count_wrong(maps: list[pa.AffineMap], results: list[pa.AffineMap]) -> int:
    rng = random.Random(0)
    points = [
        (*rng.choices(range(-99, 100), k=NUM_DIMS), *rng.choices(range(1, 13), k=NUM_SYMBOLS))
        for _ in range(40)
    ]
    return sum(
        values_at(old.results[0], NUM_DIMS, points) != values_at(new.results[0], NUM_DIMS, points)
        for old, new in zip(maps, results, strict=True)
    )


def compare(count: int, semi_affine: bool) -> Result:
    maps = [
        pa.AffineMap(NUM_DIMS, NUM_SYMBOLS, [random_expr(random.Random(seed), 4, semi_affine)])
        for seed in range(count)
    ]
    ours, theirs = [each.simplify() for each in maps], simplified_by_mlir(maps)
    given, *left = (sum(map(count_divisions, each)) for each in (maps, ours, theirs))
    return Result(
        f"simplify {count} {'semi-' * semi_affine}affine expressions with {given} divisions",
        f"mlir-opt-22 ({count_wrong(maps, theirs)} wrong)",
        *left,
        same_answers=not count_wrong(maps, ours),
        unit="divisions",
    )


def run() -> list[Result]:
    return [compare(COUNT, semi_affine) for semi_affine in (False, True)]
