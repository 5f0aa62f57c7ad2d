"""`FlatAffineConstraints.is_empty` against islpy, each building its system and then deciding it."""

import random
from collections.abc import Iterator, Sequence
from itertools import product

import islpy as isl

import polyana as pa
from benchmarks.harness import ROOT, Result, best_time
from polyana.analysis.dependences import DependenceModel

System = pa.FlatAffineConstraints
COLUMNS = (isl.dim_type.set, isl.dim_type.param, isl.dim_type.div, isl.dim_type.cst)


def dependence_systems() -> Iterator[System]:
    """A system per pair of accesses and depth that might be a dependence, empty or not."""
    for path in sorted([*ROOT.glob("examples/*.c"), *ROOT.glob("examples/*.py")]):
        for accesses in pa.load(path)._model.accesses.values():
            for source, sink in product(accesses, repeat=2):
                if source.is_write or sink.is_write:
                    depth = len(source.statement.common_loops(sink.statement))
                    unknown = ((None, None),) * depth
                    for level in (None, *range(1, depth + 1)):
                        candidate = DependenceModel(source, sink, level, unknown, True)
                        yield from candidate.relation().pieces


def thin_systems(count: int, size: int) -> Iterator[System]:
    """Four oblique strips in four dims, which hold few integer points or none."""
    rng = random.Random(0)
    for _ in range(count):
        rows = [[rng.randint(-size, size) for _ in range(5)] for _ in range(4)]
        facing = [[*(-entry for entry in row[:-1]), size // 2 - row[-1]] for row in rows]
        yield System(4, inequalities=rows + facing)


def ours(systems: Sequence[System]) -> list[bool]:
    return [
        System(s.num_dims, s.num_symbols, s.num_locals, s.equalities, s.inequalities).is_empty()
        for s in systems
    ]


def isl_from_text(texts: Sequence[str]) -> list[bool]:
    return [isl.BasicSet(text).is_empty() for text in texts]


def isl_from_rows(systems: Sequence[System]) -> list[bool]:
    def matrix(rows: Sequence[Sequence[int]], width: int) -> isl.Mat:
        result = isl.Mat.alloc(isl.DEFAULT_CONTEXT, 0, width).add_zero_rows(len(rows))
        for i, row in enumerate(rows):
            for j, entry in enumerate(row):
                if entry:
                    result = result.set_element_val(i, j, entry)
        return result

    answers = []
    for s in systems:
        width = s.num_dims + s.num_symbols + s.num_locals + 1
        space = isl.Space.set_alloc(isl.DEFAULT_CONTEXT, s.num_symbols, s.num_dims)
        rows = matrix(s.equalities, width), matrix(s.inequalities, width)
        answers.append(isl.BasicSet.from_constraint_matrices(space, *rows, *COLUMNS).is_empty())
    return answers


def isl_text(system: System) -> str:
    """The rows as they stand. isl's own printing would have simplified them first."""
    names = [f"x{i}" for i in range(system.num_dims + system.num_symbols + system.num_locals)]
    constraints = [
        " + ".join([*(f"{a}{name}" for a, name in zip(row, names) if a), f"{row[-1]} {relation} 0"])
        for relation, rows in (("=", system.equalities), (">=", system.inequalities))
        for row in rows
    ]
    return f"{{ [{', '.join(names)}] : {' and '.join(constraints)} }}"


def compare(work: str, systems: Sequence[System], *, from_rows: bool) -> Result:
    texts = [isl_text(system) for system in systems]

    def theirs() -> list[bool]:
        return isl_from_rows(systems) if from_rows else isl_from_text(texts)

    return Result(
        f"build and is_empty: {len(systems)} {work}",
        "islpy from matrices" if from_rows else "islpy from text",
        best_time(lambda: ours(systems)),
        best_time(theirs),
        ours(systems) == theirs(),
    )


def run() -> list[Result]:
    systems, work = list(dependence_systems()), "dependence systems of examples/"
    return [
        compare(work, systems, from_rows=True),
        compare(work, systems, from_rows=False),
        compare("thin systems, coefficients to 100", [*thin_systems(50, 100)], from_rows=True),
        compare("thin systems, coefficients to 2**70", [*thin_systems(50, 2**70)], from_rows=False),
    ]
