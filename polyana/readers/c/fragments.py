"""Gives types to the names that a bare fragment of C uses without declaring them.

A name has as many dimensions as it has subscripts. It is an integer if the loops count with it,
and otherwise a `double`.
"""

from __future__ import annotations

from collections.abc import Iterator

from polyana.readers.c.syntax.tree import (
    DOUBLE,
    INT,
    UNDECLARED,
    ArrayOf,
    Assignment,
    Binary,
    Branch,
    Call,
    Choice,
    Constant,
    Conversion,
    CType,
    Member,
    Name,
    PointerTo,
    Record,
    Repetition,
    Switch,
    Symbol,
    Syntax,
    Unary,
    descendants,
)
from polyana.readers.c.syntax.unit import Unit

_Path = tuple[Symbol | str, ...]
"""A variable, and then `[]`, `*` or the name of a member for each step from it."""
_OF_INTEGERS = ("min", "max", "MIN", "MAX", "floord", "ceild", "abs")


def infer_types(unit: Unit, items: list[Syntax]) -> None:
    nodes = list(descendants(*items))
    callees = {node.callee for node in nodes if isinstance(node, Call)}
    uses = {
        path: node
        for node in nodes
        if (path := _path(node)) and not (node in callees and isinstance(node, Name))
    }
    integers = _integers(nodes)

    def type_at(path: _Path) -> CType:
        steps = list(dict.fromkeys(str(x[len(path)]) for x in uses if x[:-1] == path))
        if not steps:
            return INT if path in integers else DOUBLE
        if steps == ["[]"]:
            return ArrayOf(type_at((*path, "[]")))
        if steps == ["*"]:
            return PointerTo(type_at((*path, "*")))
        if "[]" in steps or "*" in steps:
            raise unit.fault(
                "this name is used in ways that fit no one type", uses[path], "declare it"
            )
        return Record(members={name: type_at((*path, name)) for name in steps})

    for path in uses:
        symbol = path[0]
        if (
            isinstance(symbol, Symbol)
            and symbol.ctype is UNDECLARED
            and symbol.name not in unit.definitions
        ):
            if symbol.name in unit.spoiled:
                raise unit.spoiled[symbol.name]
            symbol.ctype = type_at(path[:1])


def _path(node: Syntax) -> _Path:
    match node:
        case Name(symbol=symbol):
            return (symbol,) if symbol.kind == "undeclared" else ()
        case Binary(sign="[]", left=base):
            step = "[]"
        case Unary(sign="*", operand=base):
            step = "*"
        case Member(record=base, name=step):
            pass
        case _:
            return ()
    path = _path(base)
    return path and (*path, step)


def _terms(node: Syntax | None) -> Iterator[Syntax]:
    """The operands that arithmetic, comparisons and logic combine into `node`."""
    if isinstance(node, Call) and node.callee.token.text in _OF_INTEGERS:
        parts = node.arguments
    elif isinstance(node, Choice):
        parts = [node.then, node.otherwise]
    elif (
        isinstance(node, Binary | Unary | Assignment)
        and not _path(node)
        and (node.sign, type(node)) not in (("[]", Binary), ("*", Unary))
    ):
        parts = list(node.parts())
    else:
        yield from [node] if node else []
        return
    for part in parts:
        yield from _terms(part)


def _tests(node: Syntax | None) -> Iterator[Syntax]:
    if isinstance(node, Binary | Unary) and node.sign in ("&&", "||", "!"):
        for part in node.parts():
            yield from _tests(part)
    elif node:
        yield node


def _is_whole(term: Syntax) -> bool:
    """Whether it is an integer, or a plain name that may be one."""
    if isinstance(term, Name):
        return term.symbol.kind == "undeclared" or "int" in getattr(term.symbol.ctype, "dtype", "")
    return isinstance(term, Constant) and term.text.rstrip("uUlL").isdigit()


def _integers(nodes: list[Syntax]) -> set[_Path]:
    found: set[_Path] = set()
    tests: list[Syntax] = []
    for node in nodes:
        match node:
            case Binary(sign="[]", right=counted) | Switch(value=counted):
                found.update(map(_path, _terms(counted)))
            case Binary(sign="%" | "&" | "|" | "^" | "<<" | ">>") | Unary(sign="~"):
                found.update(map(_path, _terms(node)))
            case Assignment(sign="%" | "&" | "|" | "^" | "<<" | ">>"):
                found.update(map(_path, _terms(node)))
            case Repetition(step=Syntax() as step):
                found.update(_path(x) for x in _terms(step) if all(map(_is_whole, _terms(step))))
                counters = {x.token.text for x in _terms(step)}
                for test in _tests(node.test):
                    is_bound = any(
                        isinstance(x, Name) and x.token.text in counters for x in _terms(test)
                    )
                    found.update(
                        map(_path, _terms(test))
                        if is_bound and all(map(_is_whole, _terms(step)))
                        else ()
                    )
                tests += _tests(node.test)
            case Repetition(test=test) | Branch(test=test) | Choice(test=test):
                tests += _tests(test)
    assignments = [node for node in nodes if isinstance(node, Assignment)]
    # A size that only conditions test is a parameter too, unless it also serves as data.
    data = {
        _path(x) for node in assignments for x in _terms(node) if _path(node.target) not in found
    } - found
    for test in tests:
        terms = list(_terms(test))
        if all(_is_whole(x) and _path(x) not in data - {()} for x in terms):
            found.update(map(_path, terms))
    while True:
        size = len(found)
        for node in assignments:
            terms = list(_terms(node.value))
            is_counted = _path(node.target) in found - {()} or (
                isinstance(node.target, Name) and not _path(node.target) and _is_whole(node.target)
            )
            if is_counted and not any(
                isinstance(x, Constant | Conversion) and not _is_whole(x) for x in terms
            ):
                found.update(map(_path, terms))
        if len(found) == size:
            return found
