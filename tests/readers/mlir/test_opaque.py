"""What is not modelled hides nothing, and claims nothing."""

import numpy as np
import pytest

import polyana as pa
from tests.support.external import needs_mlir
from tests.support.mlir import carried, flags, kernel_of, mlir_opt

A = "memref<8xf32>"
ARGUMENTS = f"%A: {A}, %B: {A}, %x: f32, %n: index, %c: i1"
STORE = f"affine.store %x, %A[0] : {A}"


def in_loop(body, before=""):
    return kernel_of(f"affine.for %i = 0 to 8 {{\n{body}\n}}", ARGUMENTS, before)


@pytest.mark.parametrize(
    "operation",
    [
        f'"any.thing"(%A) {{size = 3 : i64, odd = #any.attr<"}}", [1]>}} : ({A}) -> ()',
        f"any.thing fast(%A : {A})\n  with [%n,\n %i] {{flag}} : {A} loc(unknown)",
        f"linalg.softmax dimension(0) ins(%A : {A}) outs(%A : {A})",
        f"%old = memref.atomic_rmw addf %x, %A[%i] : (f32, {A}) -> f32",
        f"func.call @elsewhere(%A) : ({A}) -> ()",
    ],
)
def test_an_operation_touches_its_operands_only(operation):
    kernel = in_loop(
        f"{operation}\naffine.store %x, %B[%i] : {A}", f"func.func private @elsewhere({A})\n"
    )
    assert {kind for kind, _, exact in carried(kernel, "A") if not exact} == {
        "flow",
        "anti",
        "output",
    }
    assert [access.array for access in kernel.statements[-1].writes] == ["B"]
    assert not carried(kernel, "B")


def test_an_unknown_operation_may_have_effects_but_arithmetic_has_none():
    assert flags(in_loop('"any.thing"(%i) : (index) -> ()')) == [False]
    counted = "%k = math.ctpop %i : index\n%j = arith.index_cast %k : index to i32"
    kernel = in_loop(
        f"{counted}\n%y = arith.bitcast %j : i32 to f32\naffine.store %y, %A[%i] : {A}"
    )
    assert flags(kernel) == [True]


def test_an_operation_reaches_globals_and_what_escapes_later_in_its_loop():
    kernel = in_loop(
        f""""any.thing"() : () -> ()
        "any.keep"(%A) : ({A}) -> ()
        %g = memref.get_global @g : {A}""",
        f"memref.global @g : {A}\n",
    )
    assert {access.array for access in kernel.statements[0].writes} == {"A", "g", "<state>"}


REPEATING = {
    "while": f"""scf.while : () -> () {{ scf.condition(%c) }} do {{ {STORE}
        scf.yield }}""",
    "generic": f'"any.region"() ({{ {STORE} }}) : () -> ()',
    "launch": f"""gpu.launch blocks(%a, %b, %d) in (%e = %n, %f = %n, %g = %n)
        threads(%h, %j, %k) in (%l = %n, %m = %n, %o = %n) {{ {STORE}
        gpu.terminator }}""",
    "branches": f"cf.br ^again\n^again:\n{STORE}\ncf.cond_br %c, ^again, ^end\n^end:",
}


@pytest.mark.parametrize("generic", [False, pytest.param(True, marks=needs_mlir)])
@pytest.mark.parametrize("name", REPEATING)
def test_a_region_may_run_any_number_of_times(name, generic):
    text = f"func.func @f({ARGUMENTS}) {{\n{REPEATING[name]}\nreturn\n}}"
    kernel = pa.loads(mlir_opt(text, "--mlir-print-op-generic") if generic else text, "mlir")
    assert ("output", ((1, None),), False) in carried(kernel, "arg0" if generic else "A")
    assert [(loop.parallel, loop.trip_count) for loop in kernel.loops] == [(False, None)]


def test_blocks_are_read_in_the_order_of_their_definitions():
    kernel = kernel_of(
        f"""cf.br ^first
        ^second:
          %y = affine.load %v[0] : memref<?xf32>
          cf.br ^end
        ^first:
          %v = memref.cast %A : {A} to memref<?xf32>
          {STORE}
          cf.br ^second
        ^end:""",
        ARGUMENTS,
    )
    found = [(d.kind, d.source.line, d.sink.line) for d in kernel.dependences() if d.array == "A"]
    assert (found, kernel.loops) == ([("flow", 8, 4)], ())


def test_a_value_known_only_at_run_time_may_be_any():
    kernel = kernel_of(
        f"""%whole = arith.fptosi %x : f32 to i32
        %first = arith.index_cast %whole : i32 to index
        affine.store %first, %box[] : memref<index>
        %k = affine.load %box[] : memref<index>
        affine.for %i = 0 to %k {{ affine.store %x, %B[%i] : {A} }}
        affine.for %j = 0 to 4 {{
          %y = affine.load %A[%j] : {A}
          affine.store %y, %A[%j + symbol(%k)] : {A}
        }}""",
        f"%A: {A}, %B: {A}, %x: f32, %box: memref<index>",
    )
    assert (len(kernel.program.loaded), flags(kernel)) == (1, [True, False])


CALLEES = f"""
func.func @put(%to: {A}, %at: index, %y: f32) -> index {{
  memref.store %y, %to[%at] : {A}
  %next = affine.apply affine_map<()[s] -> (7 - s)>()[%at]
  return %next : index
}}
func.func @forever(%to: {A}) {{
  call @forever(%to) : ({A}) -> ()
  return
}}
"""


def test_a_call_has_exactly_the_effects_of_its_function():
    call = f"func.call @put({{}}, %x) : ({A}, index, f32) -> index\n"
    kernel = in_loop("%j = " + call.format("%A, %i") + call.format("%B, %j"), CALLEES)
    a, b = np.zeros((2, 8), np.float32)
    kernel.run(A=a, B=b, x=1.0, n=0, c=0)
    assert (flags(kernel), a.sum(), b.sum()) == ([True], 8, 8)
    aliased = in_loop("%j = " + call.format("%A, %i") + call.format("%A, %j"), CALLEES)
    assert carried(aliased, "A") == {("output", ((1, 7),), True)}


def test_a_recursive_call_is_opaque():
    kernel = in_loop(f"func.call @forever(%A) : ({A}) -> ()", CALLEES)
    assert ("flow", ((1, 7),), False) in carried(kernel, "A")
