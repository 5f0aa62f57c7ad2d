import pickle
import subprocess
import sys
from base64 import b64decode
from xml.etree import ElementTree

import networkx as nx
import pygraphviz
import pytest

import polyana as pa
from tests.support.views import bundle, example, page_of

CHAIN = pa.loads(
    """
def chain(N, A, B, C):
    for i in range(2, N):
        A[i] = B[i - 2]
        B[i] = A[i]
        C[i] = B[i]
""",
    "python",
)


def texts(svg):
    return [x.text.strip() for x in ElementTree.fromstring(svg).findall(".//{*}text")]


def pictures(value):
    return [texts(b64decode(source.partition(",")[2])) for source in page_of(value).images]


def test_dot_has_distances_on_edges_and_a_box_around_each_cycle():
    graph = pygraphviz.AGraph(string=pa.to_dot(CHAIN))
    assert [sorted(cycle) for cycle in graph.subgraphs()] == [["S0", "S1"]]
    labels = {tuple(edge): edge.attr["label"].replace(" ", "") for edge in graph.edges()}
    assert labels == {
        ("S0", "S1"): r"flow\nA(0)",
        ("S1", "S0"): r"flow\nB(2)",
        ("S1", "S2"): r"flow\nB(0)",
    }


def test_the_graph_is_plain_and_still_draws():
    graph = CHAIN.dependence_graph()
    assert type(graph) is nx.MultiDiGraph
    assert "S1 -> S0: flow B (2)" in bundle(graph)["text/plain"]
    assert "B (2)" in texts(bundle(graph)["image/svg+xml"])
    assert "B (2)" in pictures(pickle.loads(pickle.dumps(graph)))[0]
    graph.remove_node("S2")
    assert "S2" not in pictures(graph)[0]
    assert "cycle" not in texts(pa.to_svg(graph.subgraph(["S0"])))


def test_graphml_reads_back_with_an_edge_for_each_dependence():
    k = example("lu.c")
    text = pa.to_graphml(k)
    graph = nx.parse_graphml(text)
    found = [(a, b, x["kind"], x.get("depth"), x["exact"]) for a, b, x in graph.edges(data=True)]
    wanted = [
        (d.source.statement, d.sink.statement, d.kind, d.depth, True) for d in k.dependences()
    ]
    assert sorted(found, key=str) == sorted(wanted, key=str)
    ids = [edge.get("id") for edge in ElementTree.fromstring(text).findall(".//{*}edge")]
    assert len(set(ids)) == len(wanted)
    assert nx.parse_graphml(pa.to_graphml(CHAIN)).edges["S1", "S0"]["distance"] == "(2)"


@pytest.mark.parametrize(
    "name", ['a"b', "<b>x</b>", r"\N\l", "end\\", "&lt;", "größe", "a{|}", "%s"]
)
def test_names_stay_text(name):
    graph = nx.MultiDiGraph(name=name)
    graph.add_edge(name, "other", kind="flow", array=name)
    assert texts(pa.to_svg(graph)).count(name) == 2
    assert name in nx.parse_graphml(pa.to_graphml(graph))


def test_a_large_graph_is_a_message():
    body = "".join(f"  A[i] = A[i] + {n}\n" for n in range(20))
    graph = pa.loads(f"def f(N, A):\n for i in range(N):\n{body}", "python").dependence_graph()
    assert "too large to draw" in page_of(graph).text and "image/svg+xml" not in bundle(graph)
    with pytest.raises(pa.LimitError):
        pa.to_svg(graph)
    with pytest.raises(pa.InvalidArgumentError):
        pa.to_dot("S0 -> S1")


def test_sparse_graph_lattices_and_code():
    f = pa.sparse.compile("C[i, j] = A[i, j] + B[i, j]", dict.fromkeys("ABC", "csr"))
    graph, _, lattice = pictures(f)
    assert {"i", "j", "C, A, B"} == set(graph) == set(pictures(f.iteration_graph)[0])
    assert {"A[i, j] & B[i, j]", "A[i, j]", "B[i, j]"} < set(lattice)
    assert pictures(f.lattice("j")) == [lattice]
    assert "while (" in page_of(f).text and "loop order: i, j" in page_of(f).text


def test_a_sparse_cycle_is_red_and_names_its_cure():
    analysis = pa.sparse.analyze("C[i, j] = A[i, j] + B[i, j]", {"A": "csr", "B": "csc"})
    assert "convert B[i, j] from csc to csr" in page_of(analysis).text
    graph = pygraphviz.AGraph(string=pa.to_dot(analysis.iteration_graph))
    assert [edge.attr["color"] for edge in graph.edges()] == ["#D11500"] * 2


def test_the_first_drawing_of_a_process_prints_nothing():
    script = "import polyana as pa; pa.to_svg(pa.sparse.analyze('y[i] = x[i]').iteration_graph)"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    assert done.stderr == b""


def test_networkx_writes_the_graph_itself(tmp_path):
    graph = CHAIN.dependence_graph()
    for number, each in enumerate([graph, pickle.loads(pickle.dumps(graph))]):
        nx.write_graphml(each, tmp_path / f"{number}.graphml")
        written = nx.read_graphml(tmp_path / f"{number}.graphml", force_multigraph=True)
        ours = nx.parse_graphml(pa.to_graphml(graph), force_multigraph=True)
        assert [x[2] for x in written.edges(data=True)] == [
            {key: value for key, value in x[2].items() if key != "id"}
            for x in ours.edges(data=True)
        ]
        for *_, facts in [*each.edges(data=True), *each.copy().edges(data=True)]:
            assert facts["distance"] == facts["dependence"].distance
            assert facts["depth"] == facts["dependence"].depth
