import pytest

import polyana as pa
from tests.support.schedules import agrees, c_kernel

ARGUMENTS = "int n, double x[n], double y[n], double s[2], int k[n], signed char c[1]"


def mlir(body, head="affine.for %i = 0 to 8"):
    text = f"""func.func @f(%x: memref<8xf32>, %s: memref<2xf32>) {{
      %zero = arith.constant 0.0 : f32
      {head} {{
        %v = affine.load %x[%i] : memref<8xf32>
        {body}
      }}
      return
    }}"""
    return pa.loads(text, "mlir")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("s[0] += x[i];", "+"),
        ("s[0] -= x[i] * y[i];", "+"),
        ("s[0] = x[i] + (s[0] - y[i]);", "+"),
        ("s[0] = x[i] * s[0];", "*"),
        ("s[0] = fmax(s[0], x[i]);", "max"),
        ("s[0] = s[0] < x[i] ? s[0] : x[i];", "min"),
        ("if (x[i] > s[0]) s[0] = x[i];", "max"),
        ("if (x[i] > 0) s[0] += x[i]; else s[0] -= 1;", "+"),
        ("s[k[i] & 1] += 1;", "+"),
        ("s[0] += s[1] * x[i];", "+"),
        ("double t = s[0]; t += x[i]; s[0] = t + 1;", "+"),
        ("c[0] += k[i];", "+"),
        ("s[0] = x[i] - s[0];", None),
        ("s[0] = 2 * s[0] + x[i];", None),
        ("s[0] += s[0];", None),
        ("s[0] = s[0] * s[0];", None),
        ("s[0] += x[i]; s[0] *= y[i];", None),
        ("s[0] += x[i]; y[i] = s[0];", None),
        ("s[0] += s[i % 2];", None),
        ("if (s[0] < 1) s[0] += x[i];", None),
        ("if (x[i] > s[0]) { s[0] = x[i]; s[1] = i; }", None),
        ("if (x[i] > s[0]) s[0] = x[i]; else y[i] = 0;", None),
        ("double t = s[0]; y[i] = t; s[0] = t + 1;", None),
        ("double t = s[0]; s[0] += 1; s[0] = t + 1;", None),
        ("double t = s[0]; t *= 2; s[0] = t + 1;", None),
        ("float t = s[0]; s[0] = t + 1;", None),
        ("k[0] += x[i];", None),
        ("c[0] = c[0] > k[i] ? c[0] : k[i];", None),
        ("y[i] += x[i];", None),
    ],
)
def test_c(body, expected):
    kernel = c_kernel(f"for (int i = 0; i < n; i++) {{ {body} }}", ARGUMENTS)
    loop = kernel.loop("i")
    assert [reduction.operator for reduction in loop.reductions] == [expected] * bool(expected)
    opted = kernel.schedule().parallelize("i", reductions=True)
    assert bool(opted.check()) == bool(expected or loop.parallel)
    if expected:
        assert not kernel.schedule().parallelize("i").check()
        assert f"reduction({expected}:" in agrees(opted).to_c()


def test_mlir_load_add_store():
    load = "%old = affine.load %s[0] : memref<2xf32>\n"
    store = "\naffine.store %new, %s[0] : memref<2xf32>"
    (found,) = mlir(load + "%new = arith.addf %old, %v : f32" + store).loop("i").reductions
    assert found == ("+", "s", ("S2",))
    assert not mlir(load + "%new = arith.subf %v, %old : f32" + store).loop("i").reductions


def test_mlir_iter_args():
    head = "%r = affine.for %i = 0 to 8 iter_args(%a = %zero) -> (f32)"
    kernel = mlir("%b = arith.mulf %a, %v : f32\naffine.yield %b : f32", head)
    assert [reduction[:2] for reduction in kernel.loop("i").reductions] == [("*", "%a")]


def test_an_opt_in_covers_only_its_loop_and_its_variables():
    loops = "for (int i = 0; i < n; i++) for (int j = 0; j < n; j++) { x[0] += i; y[0] += j; }"
    start = c_kernel(loops).schedule()
    assert start.parallelize("i", reductions=True).check()
    assert start.parallelize("i", reductions=["x"]).check().witness.array == "y"
    assert not start.parallelize("i", private=True).check()
    assert not start.parallelize("i", reductions=True).parallelize("j").check()
    assert not start.parallelize("i", reductions=True).reverse("i").check()


def test_fusion_can_take_the_justification_away():
    loops = """for (int i = 0; i < n; i++) x[i / 2] += 1;
    for (int j = 0; j < n; j++) if (j % 2 == 1) y[j] = x[j / 2];"""
    start = c_kernel(loops).schedule()
    assert start.fuse("i", "j").check() and start.parallelize("i", reductions=True).check()
    assert not start.parallelize("i", reductions=True).fuse("i", "j").check()
