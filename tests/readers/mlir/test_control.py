"""Loops, branches and carried values compute what `mlir-runner` does, in both syntaxes."""

import numpy as np
import pytest
import sympy

import polyana as pa
from tests.support.external import needs_mlir
from tests.support.mlir import carried, flags, kernel_of, kernels_of, mlir_opt, run_mlir

V = "memref<16xi64>"
PRELUDE = """
%c0 = arith.constant 0 : index
%c1 = arith.constant 1 : index
%c3 = arith.constant 3 : index
%one = arith.constant 1 : i64
%two = arith.constant 2 : i64
"""
REDUCTIONS = ["addi", "muli", "andi", "ori"]
BODIES = {
    "swap": f"""
        %a, %b = affine.for %i = 0 to %n iter_args(%p = %one, %q = %two) -> (i64, i64) {{
          %s = arith.addi %p, %q : i64
          affine.store %p, %A[%i] : {V}
          affine.yield %s, %p : i64, i64
        }}
        affine.store %a, %B[0] : {V}
        affine.store %b, %B[1] : {V}""",
    "step": f"""
        scf.for %i = %c1 to %n step %m {{
          %x = arith.index_cast %i : index to i64
          memref.store %x, %A[%i] : {V}
        }}""",
    "narrow": f"""
        %a, %b, %s = scf.execute_region -> (i32, i32, i32) {{
          %low = arith.constant -2 : i32
          %high = arith.index_cast %n : index to i32
          %by = arith.constant 3 : i32
          scf.yield %low, %high, %by : i32, i32, i32
        }}
        %r = scf.for %i = %a to %b step %s iter_args(%t = %one) -> i64 : i32 {{
          %x = arith.extsi %i : i32 to i64
          %u = arith.muli %t, %x : i64
          scf.yield %u : i64
        }}
        affine.store %r, %B[0] : {V}""",
    "choice": f"""
        affine.for %i = 0 to 8 {{
          %k, %x = affine.if affine_set<(d)[s] : (d - s >= 0, d mod 2 == 0)>(%i)[%m]
              -> (index, i64) {{
            %y = affine.load %A[%i - 2] : {V}
            affine.yield %i, %y : index, i64
          }} else {{
            %j = arith.addi %i, %n : index
            affine.yield %j, %two : index, i64
          }}
          memref.store %x, %B[%k] : {V}
        }}""",
    "positions": f"""
        affine.parallel (%i, %j) = (max(0, %m - 1), 0) to (min(symbol(%n), 4), 4) step (1, 3) {{
          %k = affine.linearize_index [%i, %j] by (4, 4) : index
          %p:3 = affine.delinearize_index %k into (%m, 3) : index, index, index
          %l = affine.linearize_index disjoint [%p#0, %p#2, %p#1] by (3, 3, 2) : index
          %x = arith.index_cast %l : index to i64
          memref.store %x, %B[%k] : {V}
        }}""",
    "reduce": f"""
        %r = scf.parallel (%i, %j) = (%c0, %c1) to (%n, %c3) step (%m, %c1) init (%two) -> i64 {{
          %k = arith.addi %i, %j : index
          %x = memref.load %A[%k] : {V}
          scf.reduce(%x : i64) {{
          ^bb0(%p: i64, %q: i64):
            %s = arith.addi %p, %q : i64
            scf.reduce.return %s : i64
          }}
        }}
        affine.store %r, %B[0] : {V}""",
    "forall": f"scf.forall (%i) = (1) to (%n) step (2) {{ memref.store %two, %B[%i] : {V} }}",
    **{
        kind: f"""
        %r = affine.parallel (%i) = (0) to (symbol(%n)) reduce ("{kind}") -> i64 {{
          %x = affine.load %A[%i] : {V}
          affine.yield %x : i64
        }}
        affine.store %r, %B[0] : {V}"""
        for kind in REDUCTIONS
    },
}


@needs_mlir
def test_control_flow_against_the_runner():
    text = "\n".join(
        f"func.func @{name}(%A: {V}, %B: {V}, %n: index, %m: index) {{{PRELUDE}{body}\nreturn\n}}"
        for name, body in BODIES.items()
    )
    cells = np.random.default_rng(0).integers(-50, 50, (2, 16)) | 17
    values = {"A": cells[0], "B": cells[1], "n": 7, "m": 2}
    calls = [(name, values) for name in BODIES]
    expected = run_mlir(text, calls)
    for version in (text, mlir_opt(text, "--mlir-print-op-generic")):
        for kernel, arrays in zip(kernels_of(version), expected, strict=True):
            a, b = cells.copy()
            kernel.run(a, b, 7, 2)
            assert (a == arrays["A"]).all() and (b == arrays["B"]).all(), kernel.name
    written = run_mlir("\n".join(kernel.to_mlir() for kernel in kernels_of(text)), calls)
    np.testing.assert_equal(written, expected)


@pytest.mark.parametrize("kind", ["maxs", "mins", "maxu", "minu"])
def test_reductions_that_need_a_sign(kind):
    type, cells = f"{kind[-1]}i8", np.array([3, -100, 7]).astype("i1" if kind[-1] == "s" else "u1")
    text = f"""func.func @f(%A: memref<3x{type}>) -> {type} {{
      %r = affine.parallel (%i) = (0) to (3) reduce ("{kind}") -> {type} {{
        %x = affine.load %A[%i] : memref<3x{type}>
        affine.yield %x : {type}
      }}
      return %r : {type}
    }}"""
    assert pa.loads(text, "mlir").run(cells) == getattr(cells, kind[:3])()


def test_scf_with_affine_arithmetic_is_exact():
    kernel = kernel_of(
        f"""{PRELUDE}
        %size = memref.dim %A, %c0 : memref<?xi64>
        %three = arith.constant 3 : i32
        scf.for %i = %c1 to %size step %c1 {{
          %k = arith.index_cast %i : index to i32
          %t = arith.muli %k, %three : i32
          %u = arith.subi %t, %k : i32
          %j = arith.index_cast %u : i32 to index
          %r = arith.remui %i, %c3 : index
          %whole = arith.cmpi eq, %r, %c0 : index
          scf.if %whole {{
            %x = memref.load %A[%i] : memref<?xi64>
            memref.store %x, %A[%j] : memref<?xi64>
          }}
        }}""",
        "%A: memref<?xi64>",
    )
    assert carried(kernel, "A") == {("flow", ((3, None),), True)}


def test_values_pass_between_statements_within_an_iteration():
    kernel = kernel_of(
        f"""affine.for %i = 0 to 8 {{
          %x = affine.load %A[%i] : {V}
          affine.for %j = 0 to 2 {{
            %y = arith.addi %x, %x : i64
            affine.store %y, %B[%i * 2 + %j] : {V}
          }}
        }}""",
        f"%A: {V}, %B: {V}",
    )
    found = [(d.array, d.source.line, d.sink.line, d.depth) for d in kernel.dependences()]
    assert (found, flags(kernel)) == ([("%x", 3, 6, None)], [True, True])


def test_float_arithmetic_is_counted_as_often_as_it_runs():
    kernel = kernel_of(
        """%s = arith.mulf %x, %x : f32
        affine.for %i = 0 to 8 {
          %t = arith.addf %s, %x : f32
          %u = arith.mulf %t, %t : f32
          affine.store %u, %A[%i] : memref<8xf32>
        }""",
        "%A: memref<8xf32>, %x: f32",
    )
    assert kernel.flops() == 1 + 8 * 2


def test_a_leading_assertion_is_an_assumption():
    test = f"{PRELUDE}%ok = arith.cmpi sle, %n, %c1 : index\n"
    loop = f"affine.for %i = 0 to %n {{ affine.store %one, %A[0] : {V} }}"
    assert flags(kernel_of(f'{test}cf.assert %ok, "few"\n{loop}', f"%A: {V}, %n: index")) == [True]
    assert flags(kernel_of(test + loop, f"%A: {V}, %n: index")) == [False]


def test_functions_modules_and_chunks():
    text = """
    !row = memref<4 x ? x f32, 1>
    #next = affine_map<(i) -> (i + 1)>
    module @outer attributes {any.thing = dense_resource<blob> : tensor<4xi8>} {
      module @inner {
        func.func @"größe"(%A: !row {any.flag} loc("a.c":1:2)) -> (index {any.flag}) {
          %c = arith.constant 0x10 : index loc(#later)
          %d = affine.apply #next(%c)
          return %d : index
        }
      }
      func.func private @declared(index)
    }
    #later = loc(callsite("f" at "a.c":3:4))
    {-# dialect_resources: { builtin: { blob: "0x0100000001020304" } } #-}
    // -----
    #next = affine_map<(i) -> (i + 2)>
    affine.for %i = 0 to 2 { affine.for %j = 0 to #next(%i) { } }
    """
    i = sympy.Symbol("i", integer=True)
    first, second = kernels_of(text)
    assert (first.name, first.run(np.zeros((4, 1), np.float32))) == ("größe", 17)
    assert (second.name, second.loop("j").trip_count.subs(i, 1)) == ("module", 3)
    with pytest.raises(pa.UnknownNameError, match="größe, module"):
        pa.loads(text, "mlir", function="declared")


def test_the_output_of_a_c_front_end():
    text = r"""
    module attributes {dlti.dl_spec = #dlti.dl_spec<#dlti.dl_entry<i64, dense<64> : vector<2xi32>>>,
        llvm.data_layout = "e-m:e", "front-end.target-cpu" = "x86-64"} {
      llvm.mlir.global internal constant @str0("%d {\0A\00") {addr_space = 0 : i32}
      llvm.func @printf(!llvm.ptr, ...) -> i32
      memref.global "private" @count : memref<1xi32> = uninitialized
      func.func @sums(%arg0: i32, %arg1: memref<?x8xf64>, %arg2: memref<?xf64>)
          attributes {llvm.linkage = #llvm.linkage<external>, a = distinct[0]<unit>, b = @x::@y} {
        %cst = arith.constant 0.000000e+00 : f64
        %0 = llvm.mlir.undef : f64
        %1 = arith.index_cast %arg0 : i32 to index
        affine.for %arg3 = 0 to %1 {
          %alloca = memref.alloca() : memref<f64>
          affine.store %0, %alloca[] : memref<f64>
          affine.store %cst, %alloca[] : memref<f64>
          affine.for %arg4 = 0 to 8 {
            %2 = affine.load %arg1[%arg3, -%arg4 + 7] : memref<?x8xf64>
            %3 = affine.load %alloca[] : memref<f64>
            %4 = arith.addf %3, %2 fastmath<nnan, ninf> : f64
            affine.store %4, %alloca[] : memref<f64>
          } {pipeline = #hls.directive<ii = 1, flatten = false>}
          %5 = affine.load %alloca[] : memref<f64>
          affine.store %5, %arg2[-%arg3 + symbol(%1) - 1] : memref<?xf64>
        }
        return
      }
    }"""
    kernel, sums = pa.loads(text, "mlir"), np.zeros(2)
    kernel.run(2, np.arange(16.0).reshape(2, 8), sums)
    assert (kernel.parameters, flags(kernel), sums.tolist()) == (("arg0",), [True, False], [92, 28])
