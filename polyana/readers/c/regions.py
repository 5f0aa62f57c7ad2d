"""Finds the kernels of a file, and what the code around each one does to its variables."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal as OneOf

from polyana.errors import PolyanaError
from polyana.readers.c import library
from polyana.readers.c.areas import Origin
from polyana.readers.c.syntax.tree import (
    ArrayOf,
    Assignment,
    Binary,
    Call,
    Compound,
    Constant,
    Conversion,
    CType,
    Declaration,
    Member,
    Name,
    PointerTo,
    Pragma,
    Record,
    Repetition,
    Scalar,
    Symbol,
    Syntax,
    Unary,
    changed_by,
    descendants,
    mentions,
    of_kinds,
    sequence,
    symbol_of,
)
from polyana.readers.c.syntax.unit import Function, Unit

_PAIR = "put one #pragma scop and its #pragma endscop in the same pair of braces"


class Survey:
    """Where the functions of a file set their variables."""

    def __init__(self, unit: Unit) -> None:
        self.unit = unit
        self.changes: dict[Symbol, list[Syntax]] = defaultdict(list)
        """Where each variable, or a member of it, is assigned or has its address taken."""
        self.aims: dict[Symbol, list[Syntax]] = defaultdict(list)
        """Where a pointer that is in or behind each variable may be set to memory in use."""
        self.allocating: set[Syntax] = set()
        self.owners: dict[Syntax, Function] = {}
        for function in unit.functions:
            for node in of_kinds(function.items, Call, Assignment, Unary):
                if isinstance(node, Call) and _is_fresh(node):
                    self.allocating.update(descendants(*node.arguments))  # as in posix_memalign
                elif isinstance(node, Assignment):
                    self._record(
                        function, node, node.target, not node.sign and _is_fresh(node.value)
                    )
                elif isinstance(node, Unary) and node.sign == "&":
                    is_variable = isinstance(node.operand, Name)
                    self._record(
                        function, node, node.operand, node in self.allocating or not is_variable
                    )

    def _record(self, function: Function, node: Syntax, target: Syntax, is_fresh: bool) -> None:
        symbol, ctype = _root_and_type(target)
        if symbol:
            self.owners[node] = function
            if not any(getattr(x, "sign", "") == "[]" for x in descendants(target)):
                self.changes[symbol].append(node)
            if not is_fresh and isinstance(ctype, PointerTo | Record):
                self.aims[symbol].append(node)


@dataclass(eq=False)
class Scop:
    """The statements of one kernel. `later` holds each run of code that may follow them."""

    survey: Survey
    function: Function
    statements: list[Syntax]
    lines: tuple[int, int]
    is_scop: bool = False
    later: tuple[list[Syntax], ...] = ()
    visible: dict[str, Symbol] = field(default_factory=dict)
    """The names from outside that its own variables must not take."""

    @property
    def extent(self) -> OneOf["function", "scop", "fragment"]:
        return "scop" if self.is_scop else "fragment" if self.function.is_fragment else "function"

    @cached_property
    def nodes(self) -> set[Syntax]:
        return set(descendants(*self.statements))

    @cached_property
    def _declared(self) -> set[Symbol]:
        declared = {node.symbol for node in of_kinds(self.statements, Declaration)}
        outliving = (x.symbol for x in self.statements if isinstance(x, Declaration))
        return declared - {x for x in outliving if self.later and mentions(x, *self.later[0])}

    @cached_property
    def lost(self) -> set[Symbol]:
        """The variables whose declarations would go with the kernel's lines."""
        declarations = of_kinds(self.statements, Declaration)
        return {x.symbol for x in declarations if x.token.location.line >= self.lines[0]}

    def origin_of(self, symbol: Symbol) -> Origin:
        if symbol.kind in ("global", "undeclared"):
            # The indices and sizes of a fragment are not taken for globals, which calls change.
            is_integer = isinstance(symbol.ctype, Scalar) and "int" in symbol.ctype.dtype
            is_loose = self.function.is_fragment or symbol.kind == "undeclared"
            return "function" if is_loose and is_integer else "global"
        if symbol.kind == "local":
            return "kernel" if symbol in self._declared else "function"
        return "argument" if symbol.kind == "argument" else "static"

    def changes_of(self, symbol: Symbol, only_inside: bool = False) -> list[Syntax]:
        """In the kernel's function and in those that it may inline."""
        changes = self.survey.changes[symbol]
        if symbol.kind in ("global", "undeclared"):
            changes = [x for x in changes if self.survey.owners[x].name in self._reachable]
        return [x for x in changes if not self._is_around(x)] if only_inside else changes

    @cached_property
    def _reachable(self) -> set[str]:
        definitions = self.survey.unit.definitions
        found, pending = {self.function.name}, [self.function]
        while pending:
            names = pending.pop().words & definitions.keys() - found
            found |= names
            pending += [function for name in names for function in definitions[name]]
        return found

    def _is_around(self, node: Syntax) -> bool:
        return self.survey.owners[node] is self.function and node not in self.nodes

    def is_exposed(self, symbol: Symbol) -> bool:
        """Whether the code around the kernel takes the address of a variable."""
        takings = (x for x in self.survey.changes[symbol] if isinstance(x, Unary))
        return any(self._is_around(x) and x not in self._scanned for x in takings)

    @cached_property
    def _scanned(self) -> set[Syntax]:
        """The arguments of library functions, which keep no address."""
        calls = of_kinds(self.function.items, Call)
        known = (x for x in calls if library.is_function(x.callee.token.text))
        return {part for call in known for part in descendants(*call.arguments)}

    def _earlier_aims(self, symbol: Symbol) -> list[Syntax]:
        lasts = symbol.kind in ("global", "static", "undeclared")
        return [
            x
            for x in self.survey.aims[symbol]
            if lasts or self._is_around(x) or self._repeats(symbol)
        ]

    def _repeats(self, symbol: Symbol) -> bool:
        """Whether the kernel may start with what an earlier run of it left in a variable."""
        return symbol not in self._declared and any(
            self.statements[0] in descendants(*run) for run in self.later
        )

    def may_alias(self, symbol: Symbol) -> bool:
        """Whether a pointer may start in memory that has another name."""
        starts_fresh = (
            symbol.initial is None or symbol.kind == "argument" or _is_fresh(symbol.initial)
        )
        return not starts_fresh or any(changed_by(x) for x in self._earlier_aims(symbol))

    def may_hold_aliases(self, symbol: Symbol) -> bool:
        """The same of the pointers in a variable or behind it."""
        is_outer = symbol.kind != "argument" and (
            symbol.kind != "local"
            or (self.origin_of(symbol) == "function" and mentions(symbol, *self.statements))
        )
        is_filled = is_outer and symbol.initial and not isinstance(symbol.ctype, PointerTo)
        is_copied = isinstance(symbol.ctype, Record)
        return bool(is_filled) or any(
            is_copied or not changed_by(x) for x in self._earlier_aims(symbol)
        )

    def fixed_start(self, symbol: Symbol) -> Syntax | None:
        """The initialiser of a pointer, if it still says where the pointer is."""
        if symbol.kind == "argument" or self._earlier_aims(symbol):
            return None
        names = [x.symbol for x in descendants(symbol.initial) if isinstance(x, Name)]
        around = any(self._is_around(x) for x in self.survey.changes[symbol])
        changed = any(self.survey.changes[x] for x in names if not isinstance(x.ctype, ArrayOf))
        return None if around or changed or symbol in names else symbol.initial

    def is_read_later(self, symbol: Symbol) -> bool:
        """Whether anything may read what the kernel leaves in a scalar."""
        is_read = any(_first_use(symbol, run) == "read" for run in self.later)
        if symbol.kind in ("global", "static", "undeclared"):
            return is_read or self.origin_of(symbol) != "function" or symbol not in self._indices
        is_taken = any(isinstance(x, Unary) for x in self.survey.changes[symbol])
        return self.is_scop and ("goto" in self.function.words or is_taken or is_read)

    @cached_property
    def _indices(self) -> set[Symbol | None]:
        steps = (x.step for x in of_kinds(self.statements, Repetition))
        return {changed_by(part) for step in steps for part in sequence(step)[:1]}

    def has_sole_use_of(self, symbol: Symbol) -> bool:
        """Whether a variable of the function around a scop is nothing but its scratch space."""
        if symbol.kind != "local" or symbol.initial or "goto" in self.function.words:
            return False
        uses = (x for x in descendants(*self.function.items) if symbol_of(x) is symbol)
        repeats = any(mentions(symbol, *run) for run in self.later)
        return not repeats and all(x in self.nodes for x in uses)

    def undeclared(self, symbol: Symbol) -> PolyanaError:
        unit, name = self.survey.unit, symbol.name
        uses = (x for x in descendants(*self.statements) if symbol_of(x) is symbol)
        hint = unit.source.hint(f"declare it, or define it with -D {name}=...")
        use = next(uses, Name(symbol.token, symbol))
        return unit.spoiled.get(name) or unit.fault(f"'{name}' is not declared", use, hint)


def whole_body(survey: Survey, function: Function) -> Scop:
    items = function.items
    if function.is_fragment:  # of the declarations before it, only numbers are set in it
        first = next(n for n, x in enumerate(items) if not isinstance(x, Declaration))
        setting = [
            x
            for x in items[:first]
            if isinstance(x, Declaration) and x.initial and isinstance(x.symbol.ctype, Scalar)
        ]
        items = [*setting, *items[first:]]
    lines = function.tokens[0].location.line, function.tokens[-1].location.line
    return Scop(survey, function, items, lines, visible=_visible(survey, function, items))


def _visible(survey: Survey, function: Function, statements: list[Syntax]) -> dict[str, Symbol]:
    own = {x.symbol for x in of_kinds(statements, Declaration) if x.symbol.kind != "global"}
    outer = [x.symbol for x in of_kinds(statements, Name) if x.symbol not in own]
    around = [x.symbol for x in of_kinds(function.items, Declaration)]
    hiding = [x for x in around if x not in own and x.name in survey.unit.scopes[0]]
    return {symbol.name: symbol for symbol in (*hiding, *function.signature.parameters, *outer)}


def scops_of(survey: Survey, function: Function) -> Iterator[Scop]:
    unit = survey.unit

    def search(items: list[Syntax], later: tuple[list[Syntax], ...]) -> Iterator[Scop]:
        opening = None
        for at, item in enumerate(items):
            pragmas = of_kinds([item], Pragma)
            if opening is not None and item.token.text == "#endscop":
                lines = items[opening].token.location.line + 1, item.token.location.line - 1
                inside, after = items[opening + 1 : at], (items[at + 1 :], *later)
                yield Scop(
                    survey, function, inside, lines, True, after, _visible(survey, function, inside)
                )
                opening = None
            elif opening is not None and pragmas:
                raise unit.fault(
                    f"#pragma {pragmas[0].token.text[1:]} inside a scop", pragmas[0], _PAIR
                )
            elif isinstance(item, Pragma):
                if item.token.text == "#endscop":
                    raise unit.fault("#pragma endscop with no #pragma scop", item, _PAIR)
                opening = at
            elif pragmas:
                again = tuple([x] for x in item.parts() if x not in getattr(item, "start", ()))
                repeated = again if isinstance(item, Repetition) else ()
                yield from search(list(item.parts()), (items[at + 1 :], *later, *repeated))
        if opening is not None:
            raise unit.fault("#pragma scop with no #pragma endscop", items[opening], _PAIR)

    return search(function.items, ())


def _is_fresh(node: Syntax) -> bool:
    if isinstance(node, Conversion):
        return _is_fresh(node.operand)
    if isinstance(node, Call):
        return node.callee.token.text.removeprefix("__builtin_") in library.ALLOCATORS
    return isinstance(node, Constant) or node.token.text in ("NULL", "nullptr")


def _root_and_type(node: Syntax) -> tuple[Symbol | None, CType | None]:
    """The variable that an lvalue starts from, and the lvalue's type if it is plain to see."""
    if isinstance(node, Name):
        return node.symbol, node.symbol.ctype
    match node:
        case Member(record=record, name=name):
            root, ctype = _root_and_type(record)
            return root, ctype.members.get(name, ctype) if isinstance(ctype, Record) else None
        case Binary(sign="[]", left=base) | Unary(sign="*", operand=base):
            root, ctype = _root_and_type(
                base.left if isinstance(base, Binary) and base.sign == "+" else base
            )
            return root, getattr(ctype, "element", None) or getattr(ctype, "target", None)
    return None, None


def _first_use(symbol: Symbol, run: list[Syntax]) -> str | None:
    """Says `read` if `run` may read the variable first, and `write` if it surely writes it."""
    for node in run:
        match node:
            case Name() if node.symbol is symbol:
                return "read"
            case Assignment(sign="") if symbol_of(node.target) is symbol:
                return "read" if mentions(symbol, node.value) else "write"
            case Binary(sign=","):
                use = _first_use(symbol, sequence(node))
            case Repetition():
                use = _first_use(symbol, node.start) or _any_read(symbol, node)
            case Compound():
                use = "read" if _first_use(symbol, node.items) == "read" else None
            case _:
                use = _any_read(symbol, node)
        if use:
            return use
    return None


def _any_read(symbol: Symbol, node: Syntax) -> str | None:
    return "read" if any(_first_use(symbol, [part]) == "read" for part in node.parts()) else None
