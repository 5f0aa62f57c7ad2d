import pickle
from dataclasses import replace

import pytest

import polyana as pa
from polyana import ir
from tests.support.external import EXAMPLES

N, I = ir.Parameter("N"), ir.Index("i")  # noqa: E741
A, T = ir.Array("A", (N,), "float64"), ir.Array("t", (), "float64", "local")
STORE = ir.Statement((ir.Ref("A", (I,)),), (ir.Literal(0),))


def loop(*body, index="i", step=1, **options):
    return ir.Loop(index, ir.Literal(0), N, step, body, **options)


def storing(value):
    return loop(replace(STORE, values=(value,)))


def program(*body, **changes):
    return replace(ir.Program("f", ("N",), (A, T), body, ("N", "A")), **changes)


MALFORMED = [
    (program(STORE), "statement `A[i] = 0`: the index i belongs to no loop"),
    (program(storing(ir.Ref("A", (I, I)))), "A has rank 1, but A[i, i] has 2 subscripts"),
    (program(storing(ir.Ref("A"))), "A has rank 1"),
    (program(storing(ir.Ref("B"))), "the array B is not declared"),
    (program(storing(ir.Parameter("M"))), "the parameter M is not declared"),
    (program(storing(ir.Ref("A", (I / 2,)))), "the subscript i / 2 is not an integer"),
    (program(storing(ir.Op("plus", (I, I)))), "no operation is named 'plus'"),
    (program(storing(ir.Op("+", (I,)))), "+ takes 2 operands, not 1"),
    (program(storing(ir.Op("&", (I, 0.5)))), "& takes integers"),
    (program(storing(ir.Cast("double", I))), "no type is named 'double'"),
    (program(storing("i")), "'i' is not a value"),
    (program(storing(None)), "None is not a value"),
    (program(loop(STORE, step=0)), "loop `for i in range(0, N, 0)`: its step must be"),
    (program(loop(STORE, step=0.5)), "its step must be"),
    (program(loop(loop(STORE))), "the index i is a duplicate"),
    (program(loop(index="N")), "the index N is a duplicate"),
    (program(loop(name="x"), loop(name="x")), "the name x is a duplicate"),
    (program(loop(*[replace(STORE, name="S")] * 2)), "the name S is a duplicate"),
    (program(arrays=(A, A)), "array A is declared twice"),
    (program(parameters=("N", "A")), "array A is declared twice"),
    (program(arrays=(replace(A, shape=(-3,)),)), "its extent -3 is negative"),
    (replace(program(), body=loop()), "the program f: its body must be a tuple"),
    (program(arguments=("M",)), "argument M is neither"),
    (program(loop(private=("A",))), "A is not a local array"),
    (program(loop(private=("t",)), storing(ir.Ref("t"))), "is used outside it"),
    (program(loop(replace(STORE, targets=(I,)))), "i cannot stand in its targets"),
    (program(loop(replace(STORE, values=()))), "it needs one value"),
    (program(loop(None)), "None cannot stand in its body"),
    (program(replace(loop(), body=STORE)), "its body must be a tuple"),
    (program(assumptions=(ir.Op(">", (ir.Ref("t"), 0)),)), "may use only parameters"),
    (program(arrays=(replace(A, shape=(I,)),)), "array `A: float64[i]`: the index i"),
    (program(loop(replace(STORE, targets=(ir.Ref("t"),)), parallel=True)), "parallel mark"),
]


@pytest.mark.parametrize(("malformed", "message"), MALFORMED, ids=[x for _, x in MALFORMED])
def test_an_error_names_the_node(malformed, message):
    with pytest.raises(ir.InvalidProgramError) as caught:
        pa.Kernel.from_program(malformed)
    assert message in str(pickle.loads(pickle.dumps(caught.value)))


def test_lists_and_numbers_are_accepted_and_names_are_given():
    store = ir.Statement([ir.Ref("A", [I])], [0])
    body = [ir.Loop("i", 0, N, ir.Literal(1), [store, replace(store, name="S0")])]
    kernel = pa.Kernel.from_program(ir.Program("f", ["N"], [A], body, ["N", "A"]))
    assert [s.name for s in kernel.statements] == ["S1", "S0"]
    assert hash(kernel) == hash(pickle.loads(pickle.dumps(kernel)))


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.*")), ids=lambda path: path.name)
def test_every_kernel_comes_back_from_its_program(path):
    kernel = pa.load(path)
    unrolled = kernel.schedule().unroll(kernel.loops[0], 2).apply()
    for k in (kernel, unrolled):
        assert pa.Kernel.from_program(ir.rewrite(k.program, lambda x: x)) == k


@pytest.mark.parametrize("step", ["parallelize", "vectorize"])
def test_a_mark_that_a_pass_made_false_is_refused(step):
    copy = pa.loads(
        "void f(int n, double *A, double *B) { for (int i = 1; i < n; i++) A[i] = B[i - 1]; }"
    )
    marked = getattr(copy.schedule(), step)("i").apply().program
    aliased = ir.rewrite(marked, lambda x: replace(x, array="A") if isinstance(x, ir.Ref) else x)
    with pytest.raises(pa.InvalidArgumentError, match=r"mark is false.*loop i"):
        pa.Kernel.from_program(aliased)


def marks(kernel):
    return [x.name for x in ir.walk(kernel.program) if isinstance(x, ir.Loop) and x.parallel]


def test_a_mark_that_cannot_be_proved_is_dropped_and_the_others_stay():
    loops = "for (int i = 0; i < n; i++) A[i] += B[i]; for (int j = 0; j < n; j++) B[j] = 0;"
    kernel = pa.loads(f"void f(int n, double *A, int *B) {{ {loops} }}")
    marked = kernel.schedule().parallelize("i").parallelize("j").apply().program
    indirect = ir.Ref("A", (ir.Ref("B", (I,)),))
    with pytest.warns(UserWarning, match="cannot be proved: i$"):
        result = pa.Kernel.from_program(
            ir.rewrite(marked, lambda x: indirect if x == ir.Ref("A", (I,)) else x)
        )
    assert marks(result) == ["j"] and result.to_c().count("omp parallel") == 1


def test_a_reduction_keeps_its_mark_only_while_its_operator_stays():
    loop = "for (int i = 0; i < n; i++) { t = A[i]; s += t; }"
    kernel = pa.loads(f"double f(int n, double *A, double s) {{ double t; {loop} return s; }}")
    marked = kernel.schedule().parallelize("i", reductions=True, private=True).apply()
    assert pa.Kernel.from_program(marked.program) == marked and marks(marked) == ["i"]
    product = ir.rewrite(
        marked.program, lambda x: replace(x, name="*") if isinstance(x, ir.Op) else x
    )
    with pytest.warns(UserWarning, match="cannot be proved: i$"):
        assert not marks(pa.Kernel.from_program(product))
