"""MLIR's own test files, and what `mlir-opt` makes of `linalg`."""

import itertools
import re

import numpy as np
import pytest

import polyana as pa
from tests.support.external import MLIR_TESTS, needs_mlir, needs_shared
from tests.support.mlir import flags, kernels_of, mlir_opt

FILES = sorted(MLIR_TESTS.glob("*.mlir"))
GENERIC = "--mlir-print-op-generic"


def summary(kernel):
    """What must not depend on names or on the syntax."""
    dependences = [(d.kind, d.depth, d.distance, d.exact) for d in kernel.dependences()]
    loops = [(loop.depth, loop.parallel, loop.constant_trip_count) for loop in kernel.loops]
    return kernel.name, loops, sorted(dependences, key=repr)


@needs_shared
@pytest.mark.parametrize("file", FILES, ids=lambda file: file.stem)
def test_every_chunk_is_analysed(file):
    """The chunks that are too new for MLIR 22 load too."""
    text = re.sub(r"//(?! -----).*", "", file.read_text())
    kernels = pa.load_all(file)
    loops = [loop for kernel in kernels for loop in kernel.loops]
    for kernel in kernels:
        carrying = {dependence.depth for dependence in kernel.dependences()}
        assert all(loop.parallel or loop.depth in carrying for loop in kernel.loops), kernel.name
    assert len(loops) >= len(re.findall(r"(?:affine|scf)\.for ", text))
    assert set(re.findall(r"func\.func @([\w.]+)", text)) <= {kernel.name for kernel in kernels}


@needs_shared
@needs_mlir
@pytest.mark.parametrize(
    "name", ["ops", "dma", "load-store", "parallelize", "fold-memref-alias-ops"]
)
def test_both_syntaxes_agree(name):
    chunks = (MLIR_TESTS / f"{name}.mlir").read_text().split("// -----")
    # MLIR 22 refuses these.
    text = "// -----".join(
        x for x in chunks if not re.search(r'linearize.*vector<|reduce \("(xori|m..numf)', x)
    )
    custom, generic = (
        kernels_of(mlir_opt(text, "--split-input-file", "--mlir-print-debuginfo", *more))
        for more in ([], [GENERIC])
    )
    assert custom and list(map(summary, custom)) == list(map(summary, generic))


def _remarks(text):
    """For each function: the lines of its accesses, and what MLIR says of each pair."""
    lines = remarks = None
    for number, line in enumerate(text.splitlines(), 1):
        code = line.partition("//")[0]
        if name := re.search(r"func\.func @(\w+)", code):
            lines, remarks = [], []
            yield name[1], lines, remarks
        elif re.search(r"affine\.(load|store)", code):
            lines.append(number)
        elif said := re.search(
            r"\{\{dependence from (\d+) to (\d+) at depth (\d+) = (.*)\}\}", line
        ):
            remarks.append((*map(int, said.groups()[:3]), said[4]))


def _as_remark(distances, depth):
    """`distances` has a list of (least, greatest) for each dependence of a pair at a depth."""
    if not distances:
        return "false"
    if depth > len(distances[0]):
        return "true"
    ranges = [(min(x for x, _ in column), max(x for _, x in column)) for column in zip(*distances)]
    return "".join(f"[{x}, {'+inf' if y is None else y}]" for x, y in ranges)


def _enumerated(sizes, cell, depth):
    """The remark on one store with itself, from all pairs of its instances."""
    points = list(itertools.product(*map(range, sizes)))
    distances = [
        [(y - x, y - x) for x, y in zip(p, q)]
        for p, q in itertools.combinations(points, 2)
        if p[: depth - 1] == q[: depth - 1] and p[depth - 1] < q[depth - 1] and cell(*p) == cell(*q)
    ]
    return _as_remark(distances, depth)


@needs_shared
def test_remarks_on_dependences():
    file = MLIR_TESTS / "memref-dependence-check.mlir"
    matched, others = 0, {}
    functions = list(_remarks(file.read_text()))
    for kernel, (name, lines, remarks) in zip(pa.load_all(file), functions, strict=True):
        found = [d for d in kernel.dependences() if d.array[0] != "%"]
        assert kernel.name == name and all(d.exact for d in found)
        for source, sink, depth, said in remarks:
            distances = [
                d.distance
                for d in found
                if (d.source.line, d.sink.line) == (lines[source], lines[sink])
                and (d.depth or len(d.distance) + 1) == depth
            ]
            if (ours := _as_remark(distances, depth)) == said:
                matched += 1
            else:
                others[name, source, sink, depth] = ours
    assert matched == 370
    assert others == {
        ("mod_deps", 1, 1, 1): _enumerated([10], lambda i: (i + 1) % 2, 1),
        **{
            ("mod_div_3d", 0, 0, depth): _enumerated(
                [8] * 3, lambda i, j, k: (i // 4, j % 2, k // 4), depth
            )
            for depth in (1, 2)
        },
    }


@needs_shared
@pytest.mark.parametrize("kind", ["map", "set"])
def test_maps_and_sets_keep_their_values_through_printing(kind):
    text = re.sub(r"//.*", "", (MLIR_TESTS / f"affine-{kind}.mlir").read_text())
    written = re.findall(rf"affine_{kind}<\(.*?(?:->|:)\s*\(.*?\)\s*>(?!=)", text, re.DOTALL)
    rng, undefined = np.random.default_rng(0), []
    assert len(written) == text.count(f"affine_{kind}<")
    for source in written:
        parse = (pa.AffineMap if kind == "map" else pa.IntegerSet).parse
        try:
            first = parse(source)
        except pa.PolyanaError:
            undefined.append(source)
            continue
        second = parse(str(first))
        for _ in range(5):
            point = rng.integers(-50, 50, first.num_dims), rng.integers(1, 50, first.num_symbols)
            values = [
                (x.evaluate if kind == "map" else x.contains)(*point) for x in (first, second)
            ]
            assert values[0] == values[1]
    # A division by a negative number has no value to keep.
    assert all("floordiv -1" in source for source in undefined) and len(undefined) <= 1


LINALG = {
    "matmul": (
        "linalg.matmul",
        [(6, 5), (5, 7), (6, 7)],
        lambda a, b: a @ b,
        [True, True, False],
    ),
    "convolution": (
        "linalg.conv_2d_nhwc_hwcf",
        [(1, 7, 6, 2), (3, 2, 2, 3), (1, 5, 5, 3)],
        lambda a, b: np.einsum(
            "nhwcij,ijcf->nhwf", np.lib.stride_tricks.sliding_window_view(a, (3, 2), (1, 2)), b
        ),
        [True, True, True, True, False, False, False],
    ),
}


@needs_mlir
@pytest.mark.parametrize("dynamic", [False, True])
@pytest.mark.parametrize("name", LINALG)
@pytest.mark.parametrize(
    "step", ["cse", "affine-loop-tile{tile-size=4}", "affine-loop-unroll{unroll-factor=4}"]
)
def test_lowered_linalg(name, step, dynamic):
    operation, shapes, reference, parallel = LINALG[name]
    types = [f"memref<{''.join('?x' if dynamic else f'{n}x' for n in x)}f64>" for x in shapes]
    text = f"""func.func @f(%a: {types[0]}, %b: {types[1]}, %c: {types[2]}) {{
      {operation} ins(%a, %b : {types[0]}, {types[1]}) outs(%c : {types[2]})
      return
    }}"""
    lowered = mlir_opt(
        text, f"--pass-pipeline=any(func.func(convert-linalg-to-affine-loops, {step}))"
    )
    (custom,), (generic,) = kernels_of(lowered), kernels_of(mlir_opt(lowered, GENERIC))
    assert summary(custom) == summary(generic)
    assert all(d.exact for d in custom.dependences())
    if step == "cse":
        assert flags(custom) == parallel
    assert flags(custom).count(True) >= parallel.count(True)
    a, b, c = (np.random.default_rng(1).integers(0, 9, x).astype(float) for x in shapes)
    for kernel in (custom, generic):
        result = c.copy()
        kernel.run(arg0=a, arg1=b, arg2=result)
        assert (result == c + reference(a, b)).all()
