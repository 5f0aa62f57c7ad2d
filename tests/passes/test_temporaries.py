from polyana.ir.expressions import Index, Literal, Opaque, Parameter, Ref, op
from polyana.ir.nodes import Array, If, Loop, Program, Statement, nodes_in, show_statement
from polyana.passes.temporaries import inline_temporaries

INDEX, N, K = Index("i"), Parameter("n"), Ref("k")
USE = Statement((Ref("A", (K,)),), (Literal(0),))


def set_k(value):
    return Statement((K,), (value,))


def loop(*body):
    return Loop("i", Literal(0), N, 1, body)


def inlined(*body, dtype="int32", storage="local", unseen=()):
    arrays = Array("A", (None,), "int32"), Array("k", (), dtype, storage)
    program = inline_temporaries(Program("f", ("n",), arrays, body), unseen)
    return [show_statement(x) for x in nodes_in(program.body) if isinstance(x, Statement)]


def test_an_assignment_stays_only_if_something_can_see_it():
    body = loop(set_k(op("*", 2, INDEX)), USE)
    assert inlined(body) == inlined(body, storage="outer", unseen=["k"]) == ["A[2 * i] = 0"]
    assert inlined(body, storage="outer") == ["k = 2 * i", "A[2 * i] = 0"]
    assert inlined(body, USE) == ["k = 2 * i", "A[2 * i] = 0", "A[k] = 0"]


def test_a_value_from_the_last_iteration_is_not_certain():
    assert inlined(set_k(N), loop(USE, set_k(INDEX))) == ["k = n", "A[k] = 0", "k = i"]


def test_branches_merge_only_on_indices_and_parameters():
    def branch(test):
        return inlined(set_k(N), If(test, (set_k(Literal(1)),)), USE)

    assert branch(op("<", N, 0)) == ["A[select(n < 0, 1, n)] = 0"]
    assert branch(Ref("A", (N,))) == ["k = n", "k = 1", "A[k] = 0"]


def test_a_call_may_change_the_value():
    call = Statement((), (Opaque("g", reads=(K,), writes=(K,)),))
    assert inlined(set_k(N), call, USE) == ["k = n", "g()", "A[k] = 0"]


def test_the_value_converts_to_the_type_of_the_variable():
    assert inlined(set_k(N), USE, dtype="uint8") == ["A[uint8(n)] = 0"]
    assert inlined(set_k(N), USE, dtype="float32") == ["k = n", "A[k] = 0"]
