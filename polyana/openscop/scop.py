"""What a file holds, and its text."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from polyana.errors import Location

ACCESSES = ("READ", "WRITE", "MAY_WRITE")
DECLARATION = "# polyana:"
"""Starts a comment with a variable's type and shape, for which the format has no place."""


class Part(NamedTuple):
    """A row is 0 for `== 0` or 1 for `>= 0`, then outputs, inputs, locals, parameters and 1."""

    locals: int
    rows: tuple[tuple[int, ...], ...]


class Relation(NamedTuple):
    """A union of parts. The first output of an access is the number of its array."""

    kind: str
    outputs: int
    inputs: int
    parameters: int
    parts: tuple[Part, ...]
    location: Location = Location()


class Statement(NamedTuple):
    """Any part of it may be left out. `body` is C, over the `iterators`."""

    domain: Relation | None
    scattering: Relation | None
    accesses: tuple[Relation, ...]
    iterators: tuple[str, ...] | None
    body: str | None
    location: Location = Location()


class Scop(NamedTuple):
    """`times` names the outputs of the scatterings, and `lines` are the first and the last."""

    language: str
    context: Relation
    parameters: tuple[str, ...]
    statements: tuple[Statement, ...]
    arrays: Mapping[int, str]
    times: tuple[str, ...] = ()
    declarations: tuple[str, ...] = ()
    lines: tuple[int, int] = (0, 0)


def text_of(scop: Scop) -> str:
    lines = ["<OpenScop>", *(f"{DECLARATION} {x}" for x in scop.declarations)]
    lines += ["", "# Language", scop.language, "", *_relation(scop.context, (), (), scop)]
    names = ["1", *_tagged("strings", " ".join(scop.parameters))] if scop.parameters else ["0"]
    lines += ["# Whether the names of parameters follow", *names, ""]
    lines += ["# Statements", str(len(scop.statements)), ""]
    for number, statement in enumerate(scop.statements):
        lines += [f"# {'=' * 30} S{number}", *_statement(statement, scop)]
    if scop.times:
        lines += _tagged("scatnames", " ".join(scop.times))
    if scop.arrays:
        pairs = [f"{number} {name}" for number, name in scop.arrays.items()]
        lines += _tagged("arrays", str(len(pairs)), *pairs)
    return "\n".join([*lines, "</OpenScop>", ""])


def _tagged(tag: str, *lines: str) -> list[str]:
    return [f"<{tag}>", *lines, f"</{tag}>"]


def _statement(statement: Statement, scop: Scop) -> Iterator[str]:
    iterators = statement.iterators or ()
    relations = [x for x in (statement.domain, statement.scattering, *statement.accesses) if x]
    yield from ("# Relations", str(len(relations)), "")
    for relation in relations:
        if relation.kind == "DOMAIN":
            yield from _relation(relation, iterators, (), scop)
        elif relation.kind == "SCATTERING":
            yield from _relation(relation, scop.times[: relation.outputs], iterators, scop)
        else:
            cell = ["array", *(f"[{k}]" for k in range(1, relation.outputs))]
            yield from _relation(relation, cell, iterators, scop)
    names = [" ".join(iterators)] if iterators else []
    body = _tagged("body", str(len(iterators)), *names, statement.body or ";")
    yield from ("# Extensions", "1", *body, "")


def _relation(
    relation: Relation, outputs: Sequence[str], inputs: Sequence[str], scop: Scop
) -> Iterator[str]:
    yield relation.kind
    if len(relation.parts) > 1:
        yield str(len(relation.parts))
    for locals_, rows in relation.parts:
        local_names = [f"l{k + 1}" for k in range(locals_)]
        header = ["e/i", *outputs, *inputs, *local_names, *scop.parameters, "1"]
        sizes = relation.outputs, relation.inputs, locals_, relation.parameters
        yield " ".join(map(str, (len(rows), len(header), *sizes)))
        table = [header, *(list(map(str, row)) for row in rows)] if rows else []
        widths = [max(3, *map(len, column)) for column in zip(*table)]
        for number, cells in enumerate(table):
            yield ("  " if number else "# ") + " ".join(map(str.rjust, cells, widths))
    yield ""
