import pickle

import networkx as nx
import pytest

import polyana as pa
from polyana import sparse
from polyana.sparse.environment import Environment
from polyana.sparse.variables import Types

SPMV, SPMM = "y[i] += A[i, j] * x[j]", "C[i, j] += A[i, k] * B[k, j]"
ADD = "C[i, j] = A[i, j] + B[i, j]"


@pytest.mark.parametrize(
    "text, formats, order, assembly",
    [
        (SPMV, {"A": "csr"}, "ij", "dense"),
        (SPMV, {"A": "csc"}, "ji", "dense"),
        (SPMV, {"A": "csc", "y": "coo"}, "ji", "workspace"),
        (SPMM, {"A": "csr"}, "ikj", "dense"),
        (SPMM, {"A": "csr", "B": "csc"}, "ijk", "dense"),
        (SPMM, {"A": "csr", "B": "csr", "C": "csr"}, "ikj", "workspace"),
        (SPMM, {"A": "csr", "B": "csc", "C": "csr"}, "ijk", "insertion"),
        ("y[i] += x[j] * z[i]", {"x": "coo"}, "ij", "dense"),
    ],
)
def test_loop_order(text, formats, order, assembly):
    f = sparse.compile(text, formats)
    assert ("".join(f.loop_order), f.assembly, f.conversions) == (order, assembly, ())
    assert f.loop_order in f.admissible_orders()


def test_edges_name_their_tensors():
    graph = sparse.compile(SPMM, dict.fromkeys("ABC", "csr")).iteration_graph
    assert type(graph) is nx.DiGraph and graph.nodes["k"]["reduction"]
    assert {(a, b): tensors for a, b, tensors in graph.edges(data="tensors")} == {
        ("i", "j"): ("C",),
        ("i", "k"): ("C", "A"),
        ("k", "j"): ("B",),
    }


def test_a_users_order():
    f = sparse.compile(SPMM, {"A": "csr"}, order=["j", "i", "k"])
    assert f.loop_order == tuple("jik")
    assert f.admissible_orders() == [tuple("ijk"), tuple("ikj"), tuple("jik")]
    with pytest.raises(sparse.OrderError, match="A needs i before k") as caught:
        sparse.compile(SPMM, {"A": "csr"}, order=["k", "i", "j"])
    assert caught.value.tensors == ("A",)


def test_a_cycle_and_its_conversion():
    formats = {"A": "csr", "B": "csc"}
    analysis, f = sparse.analyze(ADD, formats), sparse.compile(ADD, formats)
    assert analysis.cycle == (("i", "j", ("A",)), ("j", "i", ("B",))) == f.cycle
    assert analysis.admissible_orders() == []
    assert list(map(str, f.conversions)) == ["convert B[i, j] from csc to csr"]
    assert nx.is_directed_acyclic_graph(f.iteration_graph)
    assert sparse.compile(ADD, formats, order=["j", "i"]).conversions[0].tensor == "A"
    with pytest.raises(sparse.CycleError, match="A needs i before j, but B") as caught:
        sparse.compile(ADD, formats, convert=False)
    assert pickle.loads(pickle.dumps(caught.value)).conversions == analysis.conversions


def test_the_fewest_conversions_may_be_of_the_result():
    f = sparse.compile(ADD, {"A": "csc", "B": "csc", "C": "csr"}, compiled=False)
    assert [conversion.tensor for conversion in f.conversions] == ["C"]
    assert f(A=[[0, 1]], B=[[2, 0]]).format == "csr"


@pytest.mark.parametrize(
    "value, points",
    [
        ("a[i] * b[i]", {"ab": "a[i] * b[i]"}),
        ("a[i] - b[i]", {"ab": "a[i] - b[i]", "a": "a[i]", "b": "-b[i]"}),
        ("a[i] + d[i]", {"a": "a[i] + d[i]", "": "d[i]"}),
        ("a[i] * b[i] + a[i]", {"ab": "a[i] * b[i] + a[i]", "a": "a[i]"}),
        ("(a[i] + 1) * b[i]", {"ab": "(a[i] + 1) * b[i]", "b": "1 * b[i]"}),
    ],
)
def test_lattices(value, points):
    formats = {name: "coo" for name in "ab" if name in value}
    lattice = sparse.compile(f"y[i] = {value}", formats).lattice("i")
    assert [("".join(p.tensors), p.expression) for p in lattice] == list(points.items())
    assert lattice.edges == tuple((0, n) for n in range(1, len(points)))


def test_the_shape_of_the_code():
    assert "while" not in sparse.compile(SPMV, {"A": "csr"}).to_c()
    assert "sum += A_values[A_q1] * x[j];" in sparse.compile(SPMV, {"A": "csr"}).to_c()
    assert (
        "while (A_p1 < A_end1 && B_p1 < B_end1)"
        in sparse.compile(ADD, {"A": "csr", "B": "csr"}).to_c()
    )
    assert str(sparse.analyze("y[i] += x[2 * i + j]").maps["x[2 * i + j]"]).endswith(
        "(d0 * 2 + d1)"
    )


def test_an_environment_emits_once():
    environment = Environment(sparse.compile(SPMV)._plan, Types())
    assert environment.emit().program.body
    with pytest.raises(RuntimeError, match="already"):
        environment.emit()


@pytest.mark.parametrize(
    "text, formats, message",
    [
        (SPMV, {"A": "ell"}, "no format is named 'ell'"),
        (SPMV, {"x": "csr"}, "x has rank 1"),
        (SPMV, {"B": "csr"}, "no tensor is named 'B'"),
        (SPMV, {"A": ["dense", "hashed"]}, "no kind of level"),
        (SPMV, {"A": ["dense", "singleton"]}, "must follow a level that is sparse"),
        (SPMV, {"A": 3}, "levels"),
        (SPMV, "csr", "must map names"),
        ("y[i] = x[i] / 2", {}, "found '/'"),
        ("y[i] = (x[i]", {}, "expected '\\)'"),
        ("y(i) = x(i)", {}, "subscripts go in brackets"),
        ("y[i] = x[i * i]", {}, "not affine"),
        ("y[i] = x[i + 0.5]", {}, "not affine"),
        ("y[i] = x[i] + x[i, i]", {}, "rank 2 here and 1 before"),
        ("y[i] = y[i] + 1", {}, "also read"),
        ("y[i] = i", {}, "both a tensor and an index"),
        ("y[i] = A[i, j] + b[i]", {}, "some terms lack the summed index j"),
        ("y[i + 1] += x[i]", {"y": "coo"}, "sparse result"),
        ("y[i] = " + "(" * 5000, {}, "nesting"),
        ("y[i] = " + "9" * 5000, {}, "too large"),
        (None, {}, "as text"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_notation_and_formats(text, formats, message):
    with pytest.raises(pa.PolyanaError, match=message):
        sparse.compile(text, formats)


def test_too_many_cases_are_refused():
    names = [f"a{n}" for n in range(40)]
    text = "y[i] = " + " + ".join(f"{name}[i]" for name in names)
    with pytest.raises(pa.LimitError, match="cases"):
        sparse.compile(text, dict.fromkeys(names, "coo")).to_c()
