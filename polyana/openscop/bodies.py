"""What each statement does: its body as C where that can be read, or else its access relations.

The relations are the authority. A body that disagrees with them is left unread.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from polyana.affine.linear import Linear, divisions_in
from polyana.analysis.formulas import expr_of
from polyana.errors import SourceError
from polyana.ir.expressions import (
    Expr,
    Index,
    Literal,
    Opaque,
    Parameter,
    Ref,
    Span,
    subexpressions,
)
from polyana.ir.nodes import WORLD, Array, Body, If, Program, Statement, expressions_of, nodes_in
from polyana.ir.piecewise import Scope
from polyana.ir.traversal import rewrite_refs, rewrite_values, substituted
from polyana.ir.types import DTYPES
from polyana.ir.uses import arrays_in, expressions_in
from polyana.openscop.scop import Scop
from polyana.passes.normalize import fresh_name
from polyana.readers.c import read_c
from polyana.writers.c.language import MACROS, RESERVED, c_type

_WORD = r"[A-Za-z_]\w*"
_TOKEN = re.compile(rf'"(?:\\.|[^"\\])*"|\.?\d[\w.]*|{_WORD}|\S')
_DECLARED = re.compile(rf"\b(?:double|float|int|long|short|char|_Bool)\s+({_WORD}[\w\s,]*)[;=]")
_DECLARATION = re.compile(r"(argument|outer|local) (\w+) (\w+)((?:\[\w*\])*)")
_OF_MATH = ("INFINITY", "NAN", "HUGE_VAL", "M_PI", "M_E")


class Access(NamedTuple):
    """A subscript that is None may be anything. Unless it is `sure`, it may not happen at all."""

    array: str
    is_write: bool
    subscripts: tuple[Linear | None, ...]
    sure: bool


class Action(NamedTuple):
    """What an instance runs, and the variables that it has to itself."""

    body: Body
    private: tuple[str, ...] = ()


def actions_of(
    scop: Scop, scopes: Sequence[Scope], accesses: Sequence[Sequence[Access]]
) -> tuple[list[Action], list[Array], list[str]]:
    """An action for each statement, all their variables, and notes on what had to be guessed."""
    declared = _declared(scop)
    arrays = _variables(scop, scopes, declared)
    bodies = [
        _read(x.body, scope, arrays) if scop.language.upper() == "C" else None
        for x, scope in zip(scop.statements, scopes)
    ]
    named = all(x.array in scop.arrays.values() for own in accesses for x in own)
    for k, (program, own, scope) in enumerate(zip(bodies, accesses, scopes)):
        if program and not _agrees(program, own if named else (), scope):
            bodies[k] = None
    if not named and None in bodies:  # nothing tells which array of a body a relation means
        bodies = [None] * len(bodies)
    read = {name for x in bodies if x for name in arrays_in(*expressions_in(x.body))}
    arrays = {name: array for name, array in arrays.items() if name in read}
    ranks = [(len(x.subscripts), x.array) for y, own in zip(bodies, accesses) if not y for x in own]
    for rank, name in sorted(ranks, key=lambda pair: -pair[0]):
        array = declared.get(name)
        fits = array and len(array.shape) == rank
        arrays.setdefault(name, array if array and fits else Array(name, (None,) * rank, "float64"))
    if any(not x and not own for x, own in zip(bodies, accesses)):
        arrays[WORLD] = Array(WORLD, (), None, "outer")
    shared = dict(arrays)
    actions = [
        _adopted(program, arrays) if program else _from_relations(f"S{k}", own, scope, shared)
        for k, (program, own, scope) in enumerate(zip(bodies, accesses, scopes))
    ]
    notes = [
        f"the statement on line {x.location.line} is taken from its access relations, not its body"
        for x, program, own in zip(scop.statements, bodies, accesses)
        if x.body and own and not program
    ]
    if guessed := [
        x for x in shared if x in read and x not in declared and arrays[x].dtype == "float64"
    ]:
        notes.append(f"OpenScop has no types, so these are taken as double: {', '.join(guessed)}")
    return actions, list(arrays.values()), notes


def _declared(scop: Scop) -> dict[str, Array]:
    arrays = {}
    for found in filter(None, map(_DECLARATION.fullmatch, scop.declarations)):
        shape = tuple(
            Parameter(x) if x in scop.parameters else Literal(int(x)) if x.isdecimal() else None
            for x in re.findall(r"\[(\w{0,18})\w*\]", found[4])
        )
        storage: Any = "argument" if None in shape else found[1]
        if found[2] in DTYPES:
            arrays[found[3]] = Array(found[3], shape, found[2], storage)
    return arrays


def _variables(scop: Scop, scopes: Sequence[Scope], declared: dict[str, Array]) -> dict[str, Array]:
    """The variables of the bodies. One that stands in a subscript is a long, any other a double."""
    ranks: dict[str, int] = {}
    integers: set[str] = set()
    for statement, scope in zip(scop.statements, scopes):
        text = statement.body or ""
        others = {*scope.indices, *scope.parameters, *RESERVED, *_OF_MATH}
        others.update(re.findall(_WORD, " ".join(_DECLARED.findall(text))))
        for name, rank, in_subscript in _uses(_TOKEN.findall(text)):
            if name not in others:
                ranks[name] = max(rank, ranks.get(name, 0))
                integers.update([name] * in_subscript)
    return {
        name: declared[name]
        if name in declared and len(declared[name].shape) == rank
        else Array(name, (None,) * rank, "int64" if name in integers else "float64")
        for name, rank in ranks.items()
    }


def _uses(tokens: Sequence[str]) -> Iterator[tuple[str, int, bool]]:
    """Each name that is not called, with its number of subscripts and whether it is in one."""
    open_: list[tuple[str, int]] = []
    last = "", 0
    for token, following in zip(tokens, [*tokens[1:], ""]):
        if token == "[":
            open_.append(last)
        elif token == "]" and open_:
            name, rank = open_.pop()
            last = name, rank + 1
        else:
            last = token if re.fullmatch(_WORD, token) and following != "(" else "", 0
        if last[0] and token != "[":
            yield *last, bool(open_)


def _read(text: str | None, scope: Scope, arrays: dict[str, Array]) -> Program | None:
    """The body, if the C reader makes only statements and tests of it."""
    words = set(_TOKEN.findall(text or ""))
    used = [array for name, array in arrays.items() if name in words and name not in scope.indices]
    if not text or not all(x.isidentifier() for x in (*scope.indices, *scope.parameters)):
        return None
    size = fresh_name("size", {*words, *scope.indices, *scope.parameters})
    signature = [f"long {x}" for x in (size, *scope.parameters, *scope.indices)]
    # A scalar is passed as an array of one cell, so that what is written to it is seen.
    signature += [f"{c_type(x.dtype)} {x.name}{f'[{size}]' * (len(x.shape) or 1)}" for x in used]
    lines = ["#include <math.h>"] * (not words.isdisjoint(_OF_MATH))
    lines += [f"#define {name}{MACROS[name]}" for name in MACROS if name in words]
    lines += [f"void {size}_of_body({', '.join(signature)}) {{"]
    lines += [f"#define {x.name} {x.name}[0]" for x in used if not x.shape]
    lines += ["#pragma scop", f"; {text};", "#pragma endscop", "}"]
    try:
        program, *more = read_c("\n".join(lines), "<body>")
    except SourceError:
        return None
    if more or not all(isinstance(x, Statement | If) for x in nodes_in(program.body)):
        return None
    known = {WORLD, *(x.name for x in used)}
    if program.loaded or any(x.storage != "local" and x.name not in known for x in program.arrays):
        return None  # such as one that assigns a parameter
    scalars = {x.name for x in used if not x.shape}
    body = rewrite_refs(program.body, lambda x: Ref(x.array) if x.array in scalars else x)
    indices: dict[Expr, Expr] = {Parameter(name): Index(name) for name in scope.indices}
    body = substituted(body, indices)
    return replace(program, body=body) if body else None


def _agrees(program: Program, accesses: Sequence[Access], scope: Scope) -> bool:
    """Whether a body touches just what the relations say. One whose calls take arrays does not."""
    calls = [x for x in expressions_in(program.body) if isinstance(x, Opaque)]
    if any({ref.array for ref in x.reads + x.writes} - {WORLD} for x in calls):
        return False
    if not accesses:
        return not calls
    body, own = _pure(program.body), {x.name for x in program.arrays if x.storage == "local"}
    touched: dict[tuple[str, bool], list[tuple[Linear | None, ...]]] = {}
    for node in nodes_in(body):
        reads = [(x, False) for x in subexpressions(*expressions_of(node)) if isinstance(x, Ref)]
        writes = [(x, True) for x in node.targets] if isinstance(node, Statement) else []
        for ref, is_write in reads + writes:
            if ref.array not in own:
                cell = tuple(map(scope.form, ref.subscripts))
                touched.setdefault((ref.array, is_write), []).append(cell)
    return touched.keys() == {(x.array, x.is_write) for x in accesses} and all(
        any(_may_be(cell, x.subscripts) for cell in touched[x.array, x.is_write]) for x in accesses
    )


def _may_be(first: Sequence[Linear | None], second: Sequence[Linear | None]) -> bool:
    """Whether two lists of subscripts may mean one cell.

    Only plain forms are compared: divisions have many spellings, and `i * N + j` may be `i, j`.
    """
    if len(first) != len(second):
        return None in first
    return all(
        x is None or y is None or x == y or divisions_in([x, y]) for x, y in zip(first, second)
    )


def _pure(body: Body) -> Body:
    return rewrite_values(
        body, lambda x: replace(x, reads=(), writes=()) if isinstance(x, Opaque) else x
    )


def _adopted(program: Program, arrays: dict[str, Array]) -> Action:
    """The action of a body that was read. Its local variables join `arrays`, under new names."""
    names = {}
    for array in (x for x in program.arrays if x.storage == "local"):
        names[array.name] = name = fresh_name(array.name, arrays)
        arrays[name] = replace(array, name=name)
    body = rewrite_refs(
        _pure(program.body), lambda x: Ref(names.get(x.array, x.array), x.subscripts)
    )
    return Action(body, tuple(names.values()))


def _from_relations(
    name: str, accesses: Sequence[Access], scope: Scope, arrays: dict[str, Array]
) -> Action:
    """An unknown operation with these accesses. With no accesses, it may touch anything."""
    groups: dict[tuple[bool, bool], list[Ref]] = defaultdict(list)
    for array, is_write, subscripts, sure in accesses or [
        Access(array, is_write, (), False) for array in arrays for is_write in (False, True)
    ]:
        if len(subscripts) != len(arrays[array].shape):
            subscripts = (None,) * len(arrays[array].shape)
        cell = tuple(Span() if x is None else expr_of(x, scope) for x in subscripts)
        groups[is_write, sure and None not in subscripts].append(Ref(array, cell))
    operands: tuple[Expr, ...] = (*map(Index, scope.indices), *groups[False, True])
    effect = Opaque(name, operands, tuple(groups[False, False]), tuple(groups[True, False]))
    return Action((Statement(tuple(groups[True, True]), (effect,)),))
