import pickle
import re

import numpy as np
import pytest

import polyana as pa
from polyana import DenseElements
from tests.support.external import needs_mlir
from tests.support.mlir import mlir_opt


@pytest.mark.parametrize(
    ("text", "printed", "values"),
    [
        ("dense<1> : tensor<index>", None, np.array(1)),
        ("dense<[1, 2]> : tensor<2xindex>", None, np.array([1, 2])),
        (
            "dense<[[3], [3]]> : vector<2 x 1 x si16>",
            "dense<3> : vector<2x1xsi16>",
            np.int16([[3], [3]]),
        ),
        (
            "dense<[255, -128]> : tensor<2xi8>",
            "dense<[-1, -128]> : tensor<2xi8>",
            np.int8([-1, -128]),
        ),
        ("dense<[255, 0]> : tensor<2xui8>", None, np.uint8([255, 0])),
        (
            "dense<[1, false]> : tensor<2xi1>",
            "dense<[true, false]> : tensor<2xi1>",
            np.array([True, False]),
        ),
        ("dense<[7, -8]> : tensor<2xi4>", None, np.int8([7, -8])),
        ('dense<"0x01000200"> : tensor<2xi16>', "dense<[1, 2]> : tensor<2xi16>", np.int16([1, 2])),
        (
            'dense<"0x0000803F"> : tensor<2xf32>',
            "dense<1.000000e+00> : tensor<2xf32>",
            np.float32([1, 1]),
        ),
        ("dense<[0.000000e+00, -0.000000e+00]> : tensor<2xf64>", None, np.zeros(2)),
        ("dense<[0x7C00, 5.000000e-01]> : tensor<2xf16>", None, np.float16([np.inf, 0.5])),
        ("dense<1.500000e+00> : tensor<1xbf16>", None, np.float32([1.5])),
        (
            "dense<[[], []]> : tensor<2x0xi32>",
            "dense<> : tensor<2x0xi32>",
            np.zeros((2, 0), np.int32),
        ),
    ],
)
def test_parsing_and_printing(text, printed, values):
    dense = DenseElements.parse(text)
    assert str(dense) == (printed or text)
    np.testing.assert_array_equal(dense.to_numpy(), values, strict=True)
    assert dense.is_splat == (not re.search(r"<[\[>]", printed or text))
    assert {dense, DenseElements.parse(str(dense)), pickle.loads(pickle.dumps(dense))} == {dense}


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("dense<`true> : tensor<index>", "i1"),
        ("dense<[1.0, `false]> : tensor<2xf32>", "i1"),
        ("dense<[1, `256]> : tensor<2xi8>", "out of range"),
        ("dense<`128> : tensor<si8>", "out of range"),
        ("dense<`-1> : tensor<ui8>", "out of range"),
        ("dense<`9223372036854775808> : tensor<index>", "out of range"),
        ("dense<`1.0e39> : tensor<f32>", "out of range"),
        ("dense<`1.5> : tensor<i32>", "needs an integer"),
        ("dense<[1, 2`]> : tensor<3xi32>", "2 items, but the type has 3"),
        ("dense<[1, 2, `3]> : tensor<2xi32>", "only 2 items"),
        ("dense<[[1], `2]> : tensor<2x1xi32>", "rank 2"),
        ("dense<`[1]> : tensor<i32>", "rank 0"),
        ("dense<`> : tensor<1xi32>", "none is given"),
        ('dense<`"0x010203"> : tensor<2xi16>', "3 bytes, but the type needs 4"),
        ('dense<`"0x1"> : tensor<i8>', "hex digits"),
        ("dense<1> : tensor<`?xi32>", "constant size"),
        ("dense<1> : tensor<i32> `more", "expected the end"),
    ],
)
def test_faults_are_located(text, problem):
    """The backquote marks the column."""
    with pytest.raises(pa.SourceError, match=problem) as caught:
        DenseElements.parse(text.replace("`", ""))
    assert (caught.value.line, caught.value.column) == (1, text.index("`") + 1)


def test_from_numpy():
    assert (
        str(DenseElements.from_numpy(np.uint16([[1, 2]]).T))
        == "dense<[[1], [2]]> : tensor<2x1xui16>"
    )
    assert DenseElements.from_numpy(np.array([1, 2], ">i4")).values() == (1, 2)
    for array, type in [
        ([300], "i8"),
        ([0.5], "i32"),
        (["a"], None),
        ([1], "x"),
        ([[1], []], None),
    ]:
        with pytest.raises(pa.InvalidArgumentError):
            DenseElements.from_numpy(array, type)


def test_a_huge_splat_is_held_but_not_expanded():
    text = "dense<0> : tensor<1000000x1000000xi64>"
    assert str(DenseElements.parse(text)) == text
    with pytest.raises(pa.LimitError, match="dense_elements"):
        DenseElements.parse(text).to_numpy()
    with pa.limits(dense_elements=2), pytest.raises(pa.LimitError):
        DenseElements.parse("dense<[1, 2, 3]> : tensor<3xi8>")


@needs_mlir
def test_printing_is_mlirs():
    rng, constants = np.random.default_rng(0), []
    for shape in [(), (2, 3, 2), (100,), (100,), (101,)]:
        bits = rng.integers(0, 2**63, shape, np.int64)
        round_numbers = rng.integers(-2000, 2000, shape) * 10.0 ** rng.integers(-6, 2, shape)
        large = rng.integers(1, 10**9, shape) * 10.0 ** rng.integers(-14, 12, shape)
        arrays = [(bits, "index"), (bits % 2 == 0, None), (bits % 256, "i8"), (bits % 8, "ui3")]
        arrays += [(np.asarray(bits).view(np.float64), None), (large, "f32"), (large, "f64")]
        arrays += [(round_numbers, type) for type in ("f16", "bf16", "f32", "f64")]
        arrays += [(np.full(shape, np.nan), "f32")]
        constants += [DenseElements.from_numpy(*pair) for pair in arrays]
    text = "\n".join(f'"any.thing"() {{value = {x}}} : () -> ()' for x in constants)
    assert re.findall(r"value = (.*)\}", mlir_opt(text)) == list(map(str, constants))
    assert [DenseElements.parse(str(x)) for x in constants] == constants
    # Text that both print alike could still mean different bits.
    flags = ["--mlir-print-elementsattrs-with-hex-if-larger=-1"]
    spelled = re.findall(r"value = (.*)\}", mlir_opt(text, *flags))
    assert list(map(DenseElements.parse, spelled)) == constants
