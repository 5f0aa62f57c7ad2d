"""Every operation on scalars, read and written back, against `mlir-runner`."""

import numpy as np
import pytest

from tests.support.external import needs_mlir
from tests.support.mlir import carried, kernel_of, kernels_of, run_mlir

COUNT = 24
INTEGERS = {"i8": np.int8, "i16": np.int16, "i32": np.int32, "i64": np.int64, "index": np.int64}
DTYPES = {"i1": np.bool_, "f32": np.float32, "f64": np.float64, **INTEGERS}
TOTAL = "addi subi muli andi ori xori minsi maxsi minui maxui"
PARTIAL = "divsi divui remsi remui floordivsi ceildivsi ceildivui shli shrsi shrui"
PREDICATES = "eq ne slt sle sgt sge ult ule ugt uge"


def integer_lines(type):
    """Each as (operation, type of the result). `%small` is from 1 to 7."""
    yield from ((f"arith.{name} %a, %b : {type}", type) for name in TOTAL.split())
    yield from ((f"arith.cmpi {name}, %a, %b : {type}", "i1") for name in PREDICATES.split())
    yield f"arith.select %flag, %a, %b : {type}", type
    if type != "i1":
        yield from ((f"arith.{name} %a, %small : {type}", type) for name in PARTIAL.split())
    if type == "index":
        yield from ((f"index.{name} %a, %small", type) for name in ["add", "divu", "rems", "minu"])
        yield "index.cmp ult(%a, %b)", "i1"
        yield from ((f"arith.index_cast %a : index to {x}", x) for x in ["i1", "i8", "i32", "i64"])
        return
    for other in ["i1", *INTEGERS]:
        if other == "index":
            names = ["index_cast", "index_castui"]
        else:
            wider = int(other[1:]) - int(type[1:])
            names = ["extsi", "extui"] if wider > 0 else ["trunci"] if wider else []
        yield from ((f"arith.{name} %a : {type} to {other}", other) for name in names)
    yield from ((f"arith.{name}tofp %a : {type} to f64", "f64") for name in ["si", "ui"])


def float_lines(type):
    binary = "addf subf mulf divf remf minnumf maxnumf"
    yield from ((f"arith.{name} %a, %b : {type}", type) for name in binary.split())
    yield from ((f"arith.{name}imumf %a, %b : {type}", type) for name in ["min", "max"])
    relations = [x + y for x in "ou" for y in ["eq", "ne", "lt", "le", "gt", "ge"]]
    yield from ((f"arith.cmpf {x}, %a, %b : {type}", "i1") for x in [*relations, "ord", "uno"])
    unary = "absf floor ceil trunc round roundeven sin atan erf tanh"
    yield from ((f"math.{name} %a : {type}", type) for name in unary.split())
    yield from ((f"math.{name} %small : {type}", type) for name in ["sqrt", "rsqrt", "exp", "log"])
    yield from ((f"math.{x} %small, %a : {type}", type) for x in ["powf", "atan2", "copysign"])
    yield f"arith.negf %a : {type}", type
    yield f"arith.fptosi %a : {type} to i16", "i16"
    yield f"arith.fptoui %small : {type} to i32", "i32"
    yield (
        ("arith.extf %a : f32 to f64", "f64")
        if type == "f32"
        else ("arith.truncf %a : f64 to f32", "f32")
    )


def inputs(type):
    rng = np.random.default_rng(0)
    if type in INTEGERS:
        limits = np.iinfo(INTEGERS[type])
        a, b = rng.integers(limits.min + 1, limits.max, (2, COUNT))
        a[:4], b[:4] = [0, -1, limits.max, 5], [0, 1, limits.min, 5]
    else:
        a, b = rng.integers(0, 2, (2, COUNT)) if type == "i1" else rng.normal(0, 3, (2, COUNT))
    if type[0] == "f":
        a[:4], b[:4] = [0.5, 2.5, -1.5, 1], [0.5, np.nan, np.inf, 1]
    values = {"a": a, "b": b, "small": rng.integers(1, 8, COUNT)}
    return {k: x.astype(DTYPES[type]) for k, x in values.items()} | {
        "flag": rng.random(COUNT) < 0.5
    }


@needs_mlir
@pytest.mark.parametrize("type", DTYPES)
def test_operations_against_the_runner(type):
    lines = list((float_lines if type[0] == "f" else integer_lines)(type))
    arrays = inputs(type) | {f"r{k}": np.zeros(COUNT, DTYPES[x]) for k, (_, x) in enumerate(lines)}
    elements = [type, type, type, "i1", *(result for _, result in lines)]
    types = {name: f"memref<{COUNT}x{element}>" for name, element in zip(arrays, elements)}
    body = [f"%{x} = affine.load %{x}s[%i] : {types[x]}" for x in inputs(type)]
    for k, (line, _) in enumerate(lines):
        body += [f"%r{k} = {line}", f"affine.store %r{k}, %r{k}s[%i] : {types[f'r{k}']}"]
    signature = ", ".join(f"%{name}s: {memref}" for name, memref in types.items())
    text = "\n".join(
        [f"func.func @f({signature}) {{ affine.for %i = 0 to {COUNT} {{", *body, "} return }"]
    )
    (kernel,), arrays = kernels_of(text), {f"{name}s": x for name, x in arrays.items()}
    (expected,), (written,) = (run_mlir(x, [("f", arrays)]) for x in (text, kernel.to_mlir()))
    kernel.run(**arrays)
    for k, (line, result) in enumerate(lines):
        for found in (arrays[f"r{k}s"], written[f"r{k}s"]):
            if result[0] == "f":  # the last bit of a function is its library's choice
                tolerance = 4 * np.finfo(found.dtype).eps * line.startswith("math")
                np.testing.assert_allclose(found, expected[f"r{k}s"], tolerance, err_msg=line)
            else:
                np.testing.assert_array_equal(found, expected[f"r{k}s"], line)


def scatter(lines, stop):
    return kernel_of(
        f"""affine.for %i = 0 to {stop} {{
          {lines}
          memref.store %i, %A[%k] : memref<?xindex>
        }}""",
        "%A: memref<?xindex>, %n: index",
    )


@pytest.mark.parametrize(("stop", "exact"), [(100, True), (300, False), ("%n", False)])
def test_a_narrow_index_is_affine_only_while_it_cannot_wrap(stop, exact):
    kernel = scatter(
        "%b = arith.index_cast %i : index to i8\n%k = arith.index_castui %b : i8 to index", stop
    )
    assert (kernel.loop("i").parallel, kernel.statements[0].writes[0].exact) == (exact, exact)


@pytest.mark.parametrize("stop", [9, "%n"])
def test_a_hash_wraps(stop):
    kernel = scatter(
        """%factor = arith.constant 1103515245 : i32
        %size = arith.constant 11 : i32
        %b = arith.index_cast %i : index to i32
        %p = arith.muli %b, %factor : i32
        %r = arith.remui %p, %size : i32
        %k = arith.index_cast %r : i32 to index""",
        stop,
    )
    cells, expected = np.zeros((2, 11), np.int64)
    kernel.run(A=cells, n=9)
    for i in range(9):
        expected[i * 1103515245 % 2**32 % 11] = i
    assert (cells == expected).all()
    assert [exact for _, _, exact in carried(kernel, "A")] == [False]
