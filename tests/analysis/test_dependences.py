import pickle
from concurrent.futures import ThreadPoolExecutor

import islpy
import networkx as nx
import pytest

import polyana as pa
from tests.support.nests import random_nest


def c(body, arguments="int N, int M, double A[], double B[], int P[], double G[N][M]"):
    return pa.loads(f"void f({arguments}) {{\n{body}\n}}")


def facts(kernel, **options):
    return {
        (d.kind, d.depth, d.distance, d.direction, d.exact) for d in kernel.dependences(**options)
    }


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("for (int i = 1; i < N; i++) A[i] = A[i-1];", {("flow", 1, ((1, 1),), ("<",), True)}),
        ("for (int i = N; i > 0; i--) A[i] = A[i+2];", {("flow", 1, ((-2, -2),), ("<",), True)}),
        ("for (int i = N; i > 0; i--) A[i] = A[i-1];", {("anti", 1, ((-1, -1),), ("<",), True)}),
        ("for (int i = 0; i < N; i += 2) A[i] = A[i+1];", set()),
        ("for (int i = 0; i < N; i++) A[2*i] = A[2*i+1];", set()),
        ("for (int i = 0; i < N; i++) A[i] = A[i+N];", set()),
        ("for (int i = 0; i < 9; i++) A[0] = B[i];", {("output", 1, ((1, 8),), ("<",), True)}),
        ("for (int i = 0; i < N; i++) A[P[i]] = 0;", {("output", 1, ((1, None),), ("<",), False)}),
        ("for (int i = 0; i < N; i++) G[i][P[i]] = 0;", set()),
        ("for (int i = 0; i < N; i++) A[i] = i == 0 ? A[0] : 1;", set()),
        (
            "for (int i = 1; i < N; i++) A[i] = B[i] > 0 ? A[i-1] : 1;",
            {("flow", 1, ((1, 1),), ("<",), False)},
        ),
        (
            "for (int i = 1; i < N; i++) if (A[i-1] > 0) A[i] = 1;",
            {("flow", 1, ((1, 1),), ("<",), False)},
        ),
        (
            "for (int i = 1; i < N; i++) for (int j = 0; j < M; j++) G[i][j] = G[i-1][j+1];",
            {("flow", 1, ((1, 1), (-1, -1)), ("<", ">"), True)},
        ),
    ],
)
def test_dependences(body, expected):
    assert facts(c(body)) == expected


def test_a_scalar_declared_in_a_loop_is_private_to_an_iteration():
    private = c("for (int i = 0; i < N; i++) { double t = A[i]; B[i] = t * t; }")
    shared = c("double t; for (int i = 0; i < N; i++) { t = A[i]; B[i] = t * t; }")
    assert private.loop("i").parallel
    assert not shared.loop("i").parallel


def test_a_test_that_its_body_changes_becomes_a_statement():
    kernel = c("for (int i = 0; i < N; i++) if (A[i] > 0) { A[i] = 0; B[i] = 1; }")
    assert set(kernel.dependence_graph().edges()) == {("S0", "S1"), ("S0", "S2")}
    assert kernel.loop("i").parallel


def test_dataflow_keeps_last_writers():
    kernel = c("for (int i = 0; i < N; i++) A[0] += B[i];")
    assert facts(kernel, dataflow=True) == {
        (kind, 1, ((1, 1),), ("<",), True) for kind in ("flow", "output")
    }


def test_a_doubtful_write_hides_nothing_and_leaves_nothing_sure():
    kernel = c("for (int i = 0; i < N; i++) { A[i] = 1; if (P[i]) A[i] = 2; B[i] = A[i]; }")
    flows = [d for d in kernel.dependences(dataflow=True) if d.kind == "flow"]
    assert [(d.source.statement, d.exact) for d in flows] == [("S0", False), ("S1", False)]


def test_dataflow_under_a_bound_from_data():
    kernel = c("A[0] = 1; for (int i = 0; i < P[0]; i++) A[0] = 2; B[0] = A[0]; B[1] = B[0];")
    flows = [d for d in kernel.dependences(dataflow=True) if d.kind == "flow"]
    assert [(d.source.statement, d.exact) for d in flows] == [
        ("S0", False),
        ("S1", False),
        ("S2", True),
    ]


def test_coefficients_past_64_bits():
    big = 2**300
    text = "def f(N, K, A):\n for i in range(N):\n  A[i + K] = A[i]"
    (flow,) = pa.loads(text, format="python").bind(K=big).dependences()
    assert flow.distance == ((big, big),)
    assert flow.witness().parameters == {"N": big + 1}


def test_a_witness_has_the_smallest_sizes():
    (flow,) = c("for (int i = 3; i < N; i++) A[i] = A[i-3];", "int N, double A[]").dependences()
    assert str(flow.witness()) == "with N=7, S0(i=3) on line 2 writes A[3], and S0(i=6) reads it"


ROWS = "for (int i = 1; i < N; i++) for (int j = 0; j < M; j++) "


@pytest.mark.parametrize(
    ("statement", "parallel", "exact"),
    [
        ("A[i*M + j] += 1;", [True, True], True),
        ("A[i*M + j] = A[(i-1)*M + j];", [False, True], True),
        ("A[j*N + i] = A[j*N + i - 1];", [False, True], True),
        ("A[i*M + M-1-j] = A[i*M + j];", [True, False], True),
        ("A[i*(M+2) + j + 1] = A[i*(M+2) + j + 2];", [True, False], True),
        ("A[(i*M + j)*2] = A[(i*M + j)*2 + 1];", [True, True], True),
        ("for (int k = 0; k < N; k++) A[(i*M + j)*N + k] = 0;", [True, True, True], True),
        ("A[i*N + j] = 0;", [False, False], False),  # j may pass N
        ("A[i*M + j] = A[i*M + j + 1];", [False, False], False),  # the row's end is the next row
    ],
)
def test_linearised_subscripts(statement, parallel, exact):
    kernel = c(ROWS + statement)
    assert [loop.parallel for loop in kernel.loops] == parallel
    assert all(d.exact for d in kernel.dependences()) == exact
    if exact:
        # Once sizes are known the subscripts are affine, and no splitting takes part.
        at = islpy.Set("[N, M] -> { : N = 4 and M = 3 }")
        pairs = [pa.to_isl(d.relation).intersect_params(at) for d in kernel.dependences()]
        fixed = [pa.to_isl(d.relation) for d in kernel.bind(N=4, M=3).dependences()]
        assert len(pairs) == len(fixed)
        assert all(a.is_equal(b.intersect_params(at)) for a, b in zip(pairs, fixed))


def test_an_assumption_can_prove_a_row_length():
    assert c(ROWS + "A[i*N + j] = 0;").assume("M <= N").dependences() == []


def test_a_linearised_witness_names_the_flat_cell():
    (flow,) = c(ROWS + "A[i*M + j] = A[(i-1)*M + j];").assume("M >= 5").dependences()
    witness = flow.witness()
    assert (witness.parameters, witness.source.indices, witness.cell) == (
        {"N": 3, "M": 5},
        (1, 0),
        (5,),
    )


def test_the_graph_is_plain_networkx():
    kernel = c("for (int i = 1; i < N; i++) { A[i] = B[i-1]; B[i] = A[i]; G[i][0] = B[i]; }")
    graph = kernel.dependence_graph()
    assert type(graph) is nx.MultiDiGraph
    assert graph.number_of_edges() == len(kernel.dependences())
    components = nx.condensation(graph)
    order = [components.nodes[n]["members"] for n in nx.topological_sort(components)]
    assert order == [{"S0", "S1"}, {"S2"}]


def test_threads_give_the_same_answers():
    kernels = [pa.loads(random_nest(seed, "python").text, format="python") for seed in range(8)]

    def answers(kernel):
        return [(repr(d), d.witness()) for d in kernel.dependences()[:8]], str(kernel)

    expected = list(map(answers, pickle.loads(pickle.dumps(kernels))))
    with ThreadPoolExecutor(6) as threads:
        found = list(threads.map(answers, [kernel for kernel in kernels for _ in range(3)]))
    assert found == [answer for answer in expected for _ in range(3)]


def test_dataflow_where_a_loop_starts_at_a_remainder():
    """isl's own dataflow crashes on this."""
    kernel = pa.loads(
        "void f(int n, int m, double *A) { A[0] = 0; for (int k = 1; k <= m; k++)"
        " if (A[k] > 1) for (int p = (m + k) % 2; p < n; p += 2) A[0] = 1; }",
        "c",
    )
    found = {(d.kind, d.distance) for d in kernel.dependences(dataflow=True) if d.array == "A"}
    assert {kind for kind, _ in found} == {"output"}
    assert ("output", ((0, 0), (2, None))) in found
