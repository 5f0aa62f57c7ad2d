"""Files written by hand, judged by enumerating their instances in the order of their times."""

import itertools
import random

import numpy as np
import pytest
from typer.testing import CliRunner

import polyana as pa
from polyana.cli.main import app


def relation(kind, outputs, inputs, *parts):
    """Each part is its number of locals and its rows. There is one parameter."""
    lines = [kind, *([str(len(parts))] if parts[1:] else [])]
    for locals_, rows in parts:
        lines.append(f"{len(rows)} {outputs + inputs + locals_ + 3} {outputs} {inputs} {locals_} 1")
        lines += [" ".join(map(str, row)) for row in rows]
    return "\n".join(lines)


def statement(*relations, iterators="i", body=None):
    names = [str(len(iterators.split())), iterators]
    extension = ["1", "<body>", *names, body, "</body>"] if body else ["0"]
    return "\n".join([str(len(relations)), *relations, *extension])


def scop(*statements, more=""):
    head = "<OpenScop>\nC\nCONTEXT\n0 3 0 0 0 1\n1\n<strings>\nN\n</strings>"
    return "\n".join([head, str(len(statements)), *statements, more, "</OpenScop>"])


RANGE = relation("DOMAIN", 1, 0, (0, [(1, 1, 0, 0), (1, -1, 1, -1)]))
IN_ORDER = relation("SCATTERING", 1, 1, (0, [(0, -1, 1, 0, 0)]))
NAMES = "<arrays>\n2\n1 A\n2 B\n</arrays>"


def cell(kind, array, shift):
    return relation(kind, 2, 1, (0, [(0, -1, 0, 0, 0, array), (0, 0, -1, 1, 0, shift)]))


SHIFT = scop(
    statement(RANGE, IN_ORDER, cell("WRITE", 1, 1), cell("READ", 1, 0), body="A[i + 1] = A[i];"),
    more=NAMES,
)


def random_statement(rng, number):
    """Its text, and its instances at a size, each with its time."""
    box = [(1, 1, 0, 0, 0, 0), (1, -1, 0, 0, 1, -1), (1, 0, 1, 0, 0, 1), (1, 0, -1, 0, 1, 0)]
    parts = []
    for _ in range(rng.randint(1, 3)):
        cut = (1, rng.randint(-2, 2), rng.randint(-2, 2), 0, rng.randint(0, 1), rng.randint(-2, 2))
        stride = (0, rng.randint(0, 1), 1, -rng.randint(1, 3), rng.randint(0, 1), 0)
        parts.append([*box, cut, stride])
    tile, skew, sign, last = (
        rng.randint(1, 3),
        rng.randint(0, 2),
        rng.choice([1, -1]),
        rng.randint(0, 1),
    )
    rows = [  # c1 is a tile of i, stated by inequalities as Pluto and CLooG's users do
        (1, -tile, 0, 0, 0, 1, 0, 0, 0),
        (1, tile, 0, 0, 0, -1, 0, 0, tile - 1),
        (0, 0, -1, 0, 0, skew, sign, 0, 0),
        (0, 0, 0, -1, 0, 1, 0, 0, 0),
        (0, 0, 0, 0, -1, 0, 0, 0, last),
    ]
    text = statement(
        relation("DOMAIN", 2, 0, *((1, rows) for rows in parts)),
        relation("SCATTERING", 4, 2, (0, rows)),
        iterators="i j",
        body=f"h[0] = (h[0] * 31 + 100 * i + 10 * j + {number + 20}) % 1000003;",
    )

    def instances(n):
        for i, j in itertools.product(range(n), range(-1, n + 1)):
            values = ([(x[0], np.dot(x[1:], (i, j, k, n, 1))) for x in part]
                      for part in parts for k in range(-2, 3 * n + 1))  # fmt: skip
            if any(all(x >= 0 if kind else x == 0 for kind, x in own) for own in values):
                yield (
                    (i // tile, skew * i + sign * j, i, last, number),
                    100 * i + 10 * j + number + 20,
                )

    return text, instances


@pytest.mark.parametrize("seed", (0, 1, 2, 4, 5))
def test_unions_locals_and_tiles_run_each_instance_in_order(seed):
    rng = random.Random(seed)
    texts, enumerations = zip(*(random_statement(rng, number) for number in range(2)))
    kernel = pa.loads(scop(*texts, more="# polyana: argument int64 h[1]"), format="openscop")
    for n in (0, 1, 4):
        expected = 1
        for _, value in sorted(x for instances in enumerations for x in instances(n)):
            expected = (expected * 31 + value) % 1000003
        kernel.run(N=n, h=(found := np.ones(1, np.int64)))
        assert found[0] == expected


def test_a_scattering_in_pieces():
    """The even iterations run upward, and then the odd ones downward."""
    even = (1, [(0, -1, 0, 0, 0, 0, 0), (0, 0, -1, 1, 0, 0, 0), (0, 0, 0, 1, -2, 0, 0)])
    odd = (1, [(0, -1, 0, 0, 0, 0, 1), (0, 0, -1, -1, 0, 0, 0), (0, 0, 0, 1, -2, 0, -1)])
    text = scop(statement(RANGE, relation("SCATTERING", 2, 1, even, odd), body="x = 10 * x + i;"))
    pa.loads(text, "openscop").run(N=6, x=(x := np.array(9.0)))
    assert x == 9024531


def test_with_no_scattering_the_iterators_give_the_order():
    text = scop(*(statement(RANGE, body=f"x = 10 * x + i + {k};") for k in (0, 5)))
    pa.loads(text, "openscop").run(N=2, x=(x := np.array(9.0)))
    assert x == 90516


@pytest.mark.parametrize("body", [None, "S1(i);", "A[i] = A[i];", "A[i + 1] = ;"])
def test_the_relations_hold_where_the_body_does_not(body):
    accesses = cell("WRITE", 1, 1), cell("READ", 1, 0), cell("MAY_WRITE", 2, 0)
    kernel = pa.loads(
        scop(statement(RANGE, IN_ORDER, *accesses, body=body), more=NAMES), "openscop"
    )
    assert [(d.array, d.kind, d.distance, d.exact) for d in kernel.dependences()] == [
        ("A", "flow", ((1, 1),), True)
    ]
    assert {x.array: x.exact for x in kernel.statements[0].writes} == {"A": True, "B": False}
    assert ("not its body" in str(kernel)) == bool(body)
    with pytest.raises(pa.UnsupportedError, match="not modelled"):
        kernel.run(N=1, A=np.zeros(2), B=np.zeros(2))


@pytest.mark.parametrize("body", ["f(i);", "N++;"])
def test_a_statement_that_says_nothing_of_itself_may_touch_anything(body):
    kernel = pa.loads(scop(statement(RANGE, IN_ORDER, body=body)), "openscop")
    assert pa.Kernel.from_program(kernel.program) == kernel and not kernel.loop("i").parallel


def test_files_and_commands(tmp_path):
    path = tmp_path / "k.scop"
    path.write_bytes(f"# kept\n{SHIFT}\n".replace("\n", "\r\n").encode("utf-8-sig"))
    kernel = pa.load(path)
    assert (kernel.name, kernel.parameters, kernel.loop("i").parallel) == ("k", ("N",), False)
    assert "A[i + 1] = A[i]" in kernel._repr_mimebundle_()["text/plain"]
    run = CliRunner().invoke
    assert "flow" in run(app, ["analyze", str(path)]).stdout
    assert run(app, ["transform", str(path), "-s", "tile(i=4)", "--in-place"]).exit_code == 0
    assert b"# kept\r\n<OpenScop>" in path.read_bytes() and len(pa.load(path).loops) == 2
    assert pa.verify(kernel, pa.load(path), N=9)
    printed = run(app, ["transform", "examples/matmul.c", "--to", "openscop"]).stdout
    assert printed == pa.load("examples/matmul.c").to_openscop()
    path.write_text(f"{SHIFT}\n{SHIFT}")
    assert [k.name for k in pa.load_all(path)] == ["k.0", "k.1"]


@pytest.mark.parametrize(
    ("old", "new", "line", "problem"),
    [
        ("<OpenScop>\n", "SCoP\n", 1, "ScopLib"),
        ("CONTEXT", "DOMAIN", 3, "expected a CONTEXT"),
        ("\nN\n", "\nN M\n", 7, "1 names of parameters, found 2"),
        ("2 4 1 0 0 1", "2 5 1 0 0 1", 12, "need 4 columns"),
        ("2 4 1 0 0 1", "2 5 1 0 0 2", 12, "context has 1 parameters"),
        ("1 -1 1 -1", "1 -1 1", 14, "a row of 4 integers"),
        ("1 -1 1 -1", "1 -1 1.5 -1", 14, "a row of 4 integers"),
        ("1 -1 1 -1", "2 -1 1 -1", 14, "starts with 0"),
        ("1 -1 1 -1", "1 0 1 -1", 11, "no bound"),
        ("SCATTERING", "SCATERING", 15, "expected a relation"),
        ("0 -1 1 0 0\nWRITE", "1 -1 1 0 0\nWRITE", 15, "one time"),
        ("0 -1 0 0 0 1\n0 0 -1 1 0 1", "0 -1 0 1 0 1\n0 0 -1 1 0 1", 18, "number of its array"),
        ("<body>\n1\ni", "<body>\n2\ni j", 29, "has 1 iterators, not 2"),
        ("</body>", "", 27, "<body> is never closed"),
        ("1 A", "1 N", 18, "iterator or a parameter"),
        ("</OpenScop>", "", 1, "never closed"),
    ],
)
def test_a_malformed_file_gets_its_line(old, new, line, problem):
    assert old in SHIFT
    with pytest.raises(pa.SourceError, match=problem) as caught:
        pa.loads(SHIFT.replace(old, new, 1), format="openscop")
    assert caught.value.line == line
