"""`#if` must choose the branch that a C compiler chooses."""

import pytest

import polyana as pa


def holds(condition):
    text = f"#define TWO 2\n#if {condition}\n#define N 1\n#else\n#define N 0\n#endif\n"
    kernel = pa.loads(text + "void f(int *A) { for (int i = 0; i < N; i++) A[i] = 0; }")
    return kernel.loop("i").constant_trip_count == 1


@pytest.mark.parametrize(
    "condition",
    [
        "-7 % TWO == -1 && 7 % -2 == 1 && -7 / 2 == -3",
        "9007199254740993 / 1 == 9007199254740993",
        "-1 > 0u && 0xffffffff > -1 && 0xffffffffffffffff > 0 && (1 ? -1 : 0u) > 0",
        "(0u < 1) - 2 < 0 && !0u - 2 < 0 && -8 >> 1u == -4",
        "(0 ? 1 / 0 : 1) && !(0 && 1 % 0) && (1 || 1 << 99)",
        "0 ? 0 : 1 ? 2 : 0",
        "1 + 2 * 3 << 1 == 14 && (1 | 2 ^ 3 & 6) == 1 && 8 - 2 - 1 == 5 && ~0 == -1",
        "'a' == 97 && '\\n' == 012 && 10L == 0xA",
        "defined TWO && !defined(THREE) /* a comment */ && THREE == 0 // another",
    ],
)
def test_a_condition_has_its_value_in_c(condition):
    assert holds(condition)
    assert not holds(f"!({condition.partition('//')[0]})")


@pytest.mark.parametrize(
    "condition", ["1 << 100000000000", "1 >> -1", "1 / 0", "1 +", "(1", "1 2", "1.5", '"a"', "F(1)"]
)
def test_a_condition_with_no_value_is_refused(condition):
    with pytest.raises(pa.SourceError, match=r":2: could not evaluate"):
        holds(condition)
