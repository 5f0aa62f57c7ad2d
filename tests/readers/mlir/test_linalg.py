"""`linalg` and tensors, against what MLIR's own lowering computes on the same data."""

import re

import numpy as np
import pytest

import polyana as pa
from polyana.readers.mlir.syntax.named import BINARY, LAYOUTS, UNARY
from tests.support.external import needs_mlir
from tests.support.mlir import flags, kernels_of, mlir_opt, run_mlir

TO_BUFFERS = (
    "--convert-elementwise-to-linalg",
    "--one-shot-bufferize=bufferize-function-boundaries "
    "function-boundary-type-conversion=identity-layout-map",
    "--convert-bufferization-to-memref",
    "--scf-forall-to-for",
)
DTYPES = {"f32": "float32", "f64": "float64", "i1": "bool", "index": "int64"}


def simple(operation, *shapes, after="", kind="memref"):
    """The arguments and body of a function that is one operation. The last shape is its output."""
    types = [
        f"{kind}<{x}>" if "x" in x or k == len(shapes) - 1 else x for k, x in enumerate(shapes)
    ]
    names = [f"%a{k}" for k in range(len(shapes))]
    text = f"linalg.{operation} ins({', '.join(names[:-1])} : {', '.join(types[:-1])})"
    text += f" outs({names[-1]} : {types[-1]}) {after}"
    if kind == "tensor":
        arrow = "" if re.match("map|reduce|transpose|broadcast", operation) else f"-> {types[-1]}"
        text = f"%r = {text} {arrow}\nreturn %r : {types[-1]}"
    return ", ".join(map(": ".join, zip(names, types))), text


def named(name):
    """Sizes that fit the layout. If it were wrong, `mlir-opt` would refuse them or differ."""
    layout, quantized = LAYOUTS[name], name.endswith("_q") or "quantized" in name
    sliding = [x for x in layout.operands[0] if x in "dhw" and layout.slides]
    steps = dict(zip(sliding, [(2, 1), (1, 2), (1, 1)] if name.count("_") > 1 else [(1, 1)] * 3))
    size = {x: 3 if x in "wkfW" else 2 for x in layout.loops}
    image = size | {
        x: (size[x] - 1) * a + (size[x.upper()] - 1) * b + 1 for x, (a, b) in steps.items()
    }
    integers = quantized or "unsigned" in name
    shapes = [
        "".join(f"{(size if k else image)[x]}x" for x in letters)
        + (("i8" if k < 2 else "i32") if integers else "f32" if k < 2 else "f64")
        for k, letters in enumerate(layout.operands)
    ]
    if sliding and name.count("_") > 1:
        strides, dilations = (
            f"dense<{list(x)}> : tensor<{len(x)}xi64>" for x in zip(*steps.values())
        )
        name += f" {{strides = {strides}, dilations = {dilations}}}"
    return name, *shapes


def maps(*results, dims="i, j"):
    return f"indexing_maps = [{', '.join(f'affine_map<({dims}) -> ({x})>' for x in results)}]"


def operations(kind):
    F, N = "2x3xf32", "2x3xi32"  # fmt: skip
    cases = [named(name) for name in LAYOUTS if "transpose" not in name]
    cases += [(name, F, F) for name in UNARY]
    cases += [(name, x, x, x) for name in BINARY for x in (F, N) if name + x[-3] not in SKIPPED]
    cases += [
        ("fill", "f32", F),
        ("copy", N, F),
        ("copy", F, N),
        ("copy {cast = #linalg.type_fn<cast_unsigned>}", "2x3xi8", N),
        ("select", "2x3xi1", F, F, F),
        ("matmul", "2x2xi1", "2x2xi1", "2x2xi1"),
        ("matmul", "?x?xf32", "?x?xf32", "?x?xf32"),
        ("matmul {cast = #linalg.type_fn<cast_unsigned>}", "2x2xi8", "2x3xi8", N),
        (f"matmul {maps('k, i', 'j, k', 'i, j', dims='i, j, k')}", "4x2xf32", "3x4xf32", F),
        (f"contract {maps('k, i', 'k', 'i', dims='i, k')}", F, "2xf32", "3xf64"),
        (f"elementwise kind=#linalg.elementwise_kind<sub> {maps('j', 'j, i', 'i, j')}",
         "3xf32", "3x2xf32", F),
        ("elementwise kind=#linalg.elementwise_kind<min_unsigned>", N, N, N),
        ("map { arith.subf }", F, F, F),
    ]  # fmt: skip
    return [simple(*case, kind=kind) for case in cases] + [
        simple("transpose", "2x3x4xf32", "3x4x2xf32", after="permutation = [1, 2, 0]", kind=kind),
        simple("broadcast", "3xf32", "2x3x4xf32", after="dimensions = [0, 2]", kind=kind),
        simple(
            "reduce { arith.subf }", "2x3x4xf32", "3xf32", after="dimensions = [0, 2]", kind=kind
        ),
    ]


SKIPPED = ("div_unsignedf", "powfi")  # not valid
T, M = "tensor<4x4xf32>", "memref<4x4xf32>"
PROGRAMS = [
    # A body with several results, a value used twice, a choice and the loops' own indices.
    (
        f"%A: {M}, %best: memref<4xf32>, %at: memref<4xi32>",
        f"""linalg.generic {{{maps("i, j", "i", "i")}, iterator_types = ["parallel", "reduction"]}}
            ins(%A : {M}) outs(%best, %at : memref<4xf32>, memref<4xi32>) {{
          ^bb0(%a: f32, %b: f32, %k: i32):
            %square = arith.mulf %a, %a : f32
            %more = arith.cmpf ogt, %square, %b : f32
            %j = linalg.index 1 : index
            %n = arith.index_cast %j : index to i32
            %x = arith.select %more, %square, %b : f32
            %y = arith.select %more, %n, %k : i32
            linalg.yield %x, %y : f32, i32
        }}""",
    ),
    # On memrefs, an output that overlaps an input is overwritten as the loops go.
    (
        f"%A: {M}",
        f"linalg.transpose ins(%A : {M}) outs(%A : {M}) permutation = [1, 0]",
    ),
    # On tensors it is not, and a tensor that is used again keeps its value.
    (
        f"%A: {T}, %B: {T}, %x: f32",
        f"""%e = tensor.empty() : {T}
        %f = linalg.fill ins(%x : f32) outs(%e : {T}) -> {T}
        %p = linalg.matmul ins(%A, %B : {T}, {T}) outs(%f : {T}) -> {T}
        %q = linalg.matmul ins(%p, %B : {T}, {T}) outs(%f : {T}) -> {T}
        %t = linalg.transpose ins(%q : {T}) outs(%q : {T}) permutation = [1, 0]
        %c = arith.constant dense<2.0> : {T}
        %s = arith.mulf %t, %c : {T}
        %m = linalg.map ins(%s, %f : {T}, {T}) outs(%e : {T}) (%u: f32, %v: f32, %o: f32) {{
          %w = arith.addf %u, %v : f32
          linalg.yield %w : f32
        }}
        return %m, %q, %A : {T}, {T}, {T}""",
    ),
    # A slice still has the old values after its tensor has been written into.
    (
        f"%A: {T}, %x: f32",
        f"""%c1 = arith.constant 1 : index
        %B = arith.negf %A : {T}
        %row = tensor.extract_slice %B[1, 0] [1, 4] [1, 1] : {T} to tensor<4xf32>
        %C = tensor.insert %x into %B[%c1, %c1] : {T}
        %D = tensor.insert_slice %row into %C[0, 2] [4, 1] [1, 1] : tensor<4xf32> into {T}
        %part = tensor.extract_slice %D[0, %c1] [2, 2] [2, 1] : {T} to tensor<2x2xf32>
        %P = tensor.pad %part low[1, %c1] high[2, 0] {{
          ^bb0(%i: index, %j: index):
            %y = tensor.extract %A[%j, %j] : {T}
            tensor.yield %y : f32
        }} : tensor<2x2xf32> to tensor<5x3xf32>
        %flat = tensor.collapse_shape %D [[0, 1]] : {T} into tensor<16xf32>
        %two = tensor.from_elements %x, %x : tensor<2xf32>
        %table = arith.constant dense<[1.0, 2.0]> : tensor<2xf32>
        %all = tensor.concat dim(0) %two, %row, %table
          : (tensor<2xf32>, tensor<4xf32>, tensor<2xf32>) -> tensor<8xf32>
        return %P, %flat, %all : tensor<5x3xf32>, tensor<16xf32>, tensor<8xf32>""",
    ),
    # Tiled, as `scf.for` and as `scf.forall`.
    *(
        (
            f"%A: {T}, %B: {T}, %C: {T}",
            f"""%c0 = arith.constant 0 : index
            %c3 = arith.constant 3 : index
            %c4 = arith.constant 4 : index
            %r = {header} -> ({T}) {{
              %n = affine.min affine_map<(i) -> (3, 4 - i)>(%i)
              %a = tensor.extract_slice %A[%i, 0] [%n, 4] [1, 1] : {T} to tensor<?x4xf32>
              %c = tensor.extract_slice %acc[%i, 0] [%n, 4] [1, 1] : {T} to tensor<?x4xf32>
              %d = linalg.matmul ins(%a, %B : tensor<?x4xf32>, {T}) outs(%c : tensor<?x4xf32>)
                -> tensor<?x4xf32>
              {start} %d into %acc[%i, 0] [%n, 4] [1, 1] : tensor<?x4xf32> into {T} {end}
            }}
            return %r : {T}""",
        )
        for header, start, end in [
            (
                "scf.for %i = %c0 to %c4 step %c3 iter_args(%acc = %C)",
                "%new = tensor.insert_slice",
                f"\nscf.yield %new : {T}",
            ),
            (
                "scf.forall (%i) = (0) to (4) step (3) shared_outs(%acc = %C)",
                "scf.forall.in_parallel { tensor.parallel_insert_slice",
                "}",
            ),
        ]
    ),
]


def functions(cases):
    texts = []
    for n, (arguments, body) in enumerate(cases):
        returned = re.search(r"return %.* : (.*)", body)
        head = f"func.func @f{n}({arguments}) -> ({returned[1] if returned else ''})"
        texts.append(f"{head} {{\n{body}\n{'' if returned else 'return'}\n}}")
    return texts


def caller(n, inputs, outputs):
    """A function on memrefs that calls one on tensors, and copies its results out."""
    types = [x.replace("tensor", "memref") for x in inputs + outputs]
    lines = [
        f"%t{k} = bufferization.to_tensor %m{k} restrict : {types[k]} to {x}"
        for k, x in enumerate(inputs)
        if "tensor" in x
    ]
    passed = ", ".join(f"%{'t' if 'tensor' in x else 'm'}{k}" for k, x in enumerate(inputs))
    signature = f"({', '.join(inputs)}) -> ({', '.join(outputs)})"
    lines.append(f"{f'%r:{len(outputs)} = ' * bool(outputs)}call @f{n}({passed}) : {signature}")
    lines += [
        f"bufferization.materialize_in_destination %r#{k} in writable %m{k + len(inputs)}"
        f" : ({x}, {types[k + len(inputs)]}) -> ()"
        for k, x in enumerate(outputs)
    ]
    arguments = ", ".join(f"%m{k}: {x}" for k, x in enumerate(types))
    return "\n".join([f"func.func @g{n}({arguments}) {{", *lines, "return }"])


def random_value(rng, type, positive):
    *shape, element = re.sub(r"\w+<|>", "", type).split("x")
    values = rng.choice(
        [1, 2, 3, 5] if positive else [-7, -2, -1, 1, 3, 5],
        [3 if x == "?" else int(x) for x in shape],
    )
    values = values > 0 if element == "i1" else values * 0.75 if element[0] == "f" else values
    values = np.asarray(values).astype(DTYPES.get(element) or f"int{element[1:]}")
    return values if "<" in type else values[()]


def compare(cases, loops):
    texts, rng, calls, callers = functions(cases), np.random.default_rng(0), [], []
    for n, text in enumerate(texts):
        head = text.partition("\n")[0].split("->")
        inputs, outputs = (re.findall(r"\w+<.*?>|\b[if]\d+\b(?!\()", x) for x in head)
        positive = re.search("log|sqrt|powf", text)
        callers.append(caller(n, inputs, outputs))
        values = [random_value(rng, x, positive) for x in inputs + outputs]
        calls.append((f"g{n}", {f"arg{k}": x for k, x in enumerate(values)}))
    source = "\n".join(texts)
    buffers = mlir_opt("\n".join([source, *callers]), *TO_BUFFERS)
    # A strided `memref.copy` would need MLIR's runtime library.
    copy = r"linalg.copy ins(\1 : \3) outs(\2 : \4)"
    buffers = re.sub(r"memref.copy (\S+), (\S+) : (.*) to (.*)", copy, buffers)
    lowered = mlir_opt(buffers, f"--convert-linalg-to-{loops}")
    expected = run_mlir(lowered.replace("module {", "").rpartition("}")[0], calls)
    generic = mlir_opt(source, "--mlir-print-op-generic")
    for form in (source, generic):
        for text, kernel, (_, given), after in zip(texts, kernels_of(form), calls, expected):
            assert pa.Kernel.from_program(kernel.program) == kernel
            assert all(x.exact or x.array[0] == "%" for s in kernel.statements for x in s.reads), (
                text
            )
            values = [x.copy() for x in given.values()]
            count = len(kernel.program.arguments)
            results = kernel.run(*values[:count])
            if "tensor<" in text.partition("\n")[0]:
                assert all(map(np.array_equal, values, given.values())), text
                values[count:] = results if isinstance(results, tuple) else [results]
            for k, value in enumerate(values):
                if f"arg{k}" in after and (k >= count or results is None):
                    wanted = after[f"arg{k}"].astype(float)
                    np.testing.assert_allclose(np.asarray(value, float), wanted, 1e-6, err_msg=text)
    return kernels_of(source), kernels_of(lowered)


@needs_mlir
def test_every_named_operation_on_memrefs():
    for ours, theirs in zip(*compare(operations("memref"), "affine-loops")):
        assert [x.trip_count for x in ours.loops] == [
            x.trip_count for x in theirs.loops
        ] or ours.parameters
        assert flags(ours) == flags(theirs), ours.name


@needs_mlir
def test_operations_on_tensors():
    every = operations("tensor")
    compare(every[:50:6] + every[-18:] + PROGRAMS, "loops")


def kernel(arguments, body):
    return pa.loads(functions([(arguments, body)])[0], "mlir")


def test_a_matmul_on_tensors_has_its_loops_and_counts():
    k = kernel(*simple("matmul", "?x?xf32", "?x?xf32", "?x?xf32", kind="tensor"))
    assert flags(k) == [True, True, True, True, False] and len(k.parameters) == 3
    sizes = dict(zip(k.parameters, (2, 3, 5)))
    assert int(k.bind(**sizes).flops()) == 60 and int(k.bind(**sizes).footprint("a0")) == 10


def test_a_chain_of_operations_shares_one_buffer():
    k = kernel(
        f"%A: {T}, %x: f32",
        f"""%e = tensor.empty() : {T}
        %f = linalg.fill ins(%x : f32) outs(%e : {T}) -> {T}
        %p = linalg.matmul ins(%A, %A : {T}, {T}) outs(%f : {T}) -> {T}
        return %p : {T}""",
    )
    assert [str(s.writes[0].array) for s in k.statements] == ["e", "e"]


def test_a_loop_may_swap_the_tensors_that_it_carries():
    k = kernel(
        f"%A: {T}, %B: {T}, %n: index",
        f"""%r:2 = affine.for %i = 0 to %n iter_args(%a = %A, %b = %B) -> ({T}, {T}) {{
          %odd = affine.if affine_set<(i) : (i mod 2 == 1)>(%i) -> {T} {{
            %sum = arith.addf %a, %b : {T}
            affine.yield %sum : {T}
          }} else {{
            affine.yield %b : {T}
          }}
          affine.yield %odd, %a : {T}, {T}
        }}
        return %r#0, %r#1 : {T}, {T}""",
    )
    a, b = A, B = np.random.default_rng(0).random((2, 4, 4), np.float32)
    for i in range(5):
        a, b = a + b if i % 2 else b, a
    assert np.array_equal(k.run(A, B, 5), (a, b))


@pytest.mark.parametrize(
    "operation",
    [
        f"linalg.softmax dimension(1) ins(%A : {T}) outs(%A : {T}) -> {T}",
        f"tosa.sigmoid %A : ({T}) -> {T}",
        f'"any.thing"(%A) : ({T}) -> {T}',
        f"func.call @elsewhere(%A) : ({T}) -> {T}",
    ],
)
def test_what_is_not_modelled_on_tensors_is_labelled(operation):
    text = functions([(f"%A: {T}", f"%r = {operation}\nreturn %r : {T}")])[0]
    k = pa.loads(f"func.func private @elsewhere({T}) -> {T}\n{text}", "mlir")
    (statement,) = k.statements
    assert not any(x.exact for x in statement.reads + statement.writes)
    assert "all exact" not in str(k)
    for name in ("A", "r"):
        assert k.footprint(name) == pa.UpperBound(16)
    with pytest.raises(pa.UnsupportedError):
        k.flops()
    assert ("--linalg-generalize-named-ops" in str(k)) == operation.startswith("linalg")


def test_a_tensor_between_two_unknown_operations_is_counted():
    both = f"%b = tosa.abs %A : ({T}) -> {T}\n%c = tosa.abs %b : ({T}) -> {T}\nreturn %c : {T}"
    assert kernel(f"%A: {T}", both).footprint() == pa.UpperBound(48)


@pytest.mark.parametrize(
    ("case", "problem"),
    [
        (("matmul", "2x3xf32", "4x2xf32", "2x2xf32"), r"sizes \[3, 4\]"),
        (("matmul", "2xf32", "2x2xf32", "2x2xf32"), "rank 1"),
        (("add", "2xf32", "2xf32"), "1 inputs"),
        (("conv_1d_nwc_wcf {strides = dense<1> : tensor<2xi64>}", *["1x1x1xf32"] * 3), "1 strides"),
    ],
)
def test_a_malformed_operation_gets_its_line(case, problem):
    with pytest.raises(pa.SourceError, match=f"<string>:2:.*{problem}"):
        kernel(*simple(*case))


@needs_mlir
def test_rare_syntax_that_mlir_accepts():
    k = kernel(
        "%A: memref<4xf32>, %B: memref<4xf32, 1>, %tag: memref<1xi32>, %lo: f32, %hi: f32",
        """%c4 = arith.constant 4 : index
        affine.dma_start %A[0], %B[0], %tag[0], %c4,
          : memref<4xf32>, memref<4xf32, 1>, memref<1xi32>""",
    )
    mlir_opt(k.program.source.text)
    assert len(k.statements) == 1
    k = kernel(
        "%x: f32, %a: f32, %b: f32", "%y = math.clampf %x to [%a, %b] : f32\nreturn %y : f32"
    )
    mlir_opt(k.program.source.text)
    assert [k.run(x, 1.0, 2.0) for x in (0.0, 1.5, 3.0)] == [1.0, 1.5, 2.0]
