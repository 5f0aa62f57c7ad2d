from dataclasses import replace

import pytest

import polyana as pa
from polyana import ir
from tests.support.external import EXAMPLES, needs_mlir
from tests.support.mlir import mlir_opt


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.*")), ids=lambda path: path.name)
def test_walk_and_rewrite_see_the_same_parts(path):
    program, seen = replace(pa.load(path).program, fallback=None), []
    ir.rewrite(program, lambda x: seen.append(x) or x)
    assert set(seen) == set(ir.walk(program))
    assert seen[-1] == program == next(ir.walk(program))


def test_children_are_rewritten_first_and_targets_too():
    statement = ir.Statement((ir.Ref("A", (ir.Index("i"),)),), (ir.Index("i") * 2,))
    seen = []
    ir.rewrite(statement, lambda x: seen.append(repr(x)) or (x + 1 if x == ir.Index("i") else x))
    assert seen == ["i", "A[i + 1]", "i", "2", "(i + 1) * 2", "A[i + 1] = (i + 1) * 2"]


def test_a_node_may_become_several_or_none():
    def change(x):
        if isinstance(x, ir.Statement):
            return [] if x.name == "S0" else [x, replace(x, name="")]
        return x

    kernel = pa.load(EXAMPLES / "matmul.c")
    twice = pa.Kernel.from_program(ir.rewrite(kernel.program, change))
    assert [s.text for s in twice.statements] == [kernel.statement("S1").text] * 2


@needs_mlir
def test_a_new_layout_reaches_an_mlir_signature():
    kernel = pa.loads(
        """func.func @f(%A: memref<4x8xf32>) {
          affine.for %i = 0 to 4 {
            %x = affine.load %A[%i, 7] : memref<4x8xf32>
            affine.store %x, %A[%i, 0] : memref<4x8xf32>
          }
          return
        }""",
        "mlir",
    )

    def transposed(x):
        if isinstance(x, ir.Array):
            return replace(x, shape=x.shape[::-1])
        return replace(x, subscripts=x.subscripts[::-1]) if isinstance(x, ir.Ref) else x

    text = pa.Kernel.from_program(ir.rewrite(kernel.program, transposed)).to_mlir()
    assert "memref<8x4xf32>" in mlir_opt(text) and "4x8" not in text
