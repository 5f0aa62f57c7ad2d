"""The state of one translation of a kernel, and what repeated translations have learnt."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, NamedTuple

from polyana.budget import check_limit
from polyana.errors import Location, SourceError
from polyana.ir.expressions import Expr, Literal, Opaque, Ref
from polyana.ir.nodes import NOWHERE, WORLD, Node, Statement
from polyana.ir.types import is_float
from polyana.ir.uses import arrays_in
from polyana.passes.folding import has_call
from polyana.readers.c.areas import POINTEE, Area, Frame, Origin, Pointer
from polyana.readers.c.regions import Scop
from polyana.readers.c.syntax.tree import (
    UNDECLARED,
    VOID,
    ArrayOf,
    CType,
    Foreign,
    PointerTo,
    Record,
    Scalar,
    Symbol,
    Syntax,
    Token,
    TypeOf,
    dimensions,
)
from polyana.readers.c.syntax.unit import Function, Unit
from polyana.readers.c.values import Value


class Whole(NamedTuple):
    """A struct or a union as a value."""

    place: Pointer


Operand = Value | Pointer | Whole


class Unmodelled(Exception):
    """Valid C with no translation. The statement around it is taken to touch everything."""


def special_area(name: str, origin: Origin = "global") -> Area:
    return Area(Symbol(name, VOID, Token(name, NOWHERE, 0), "global"), (), origin, Foreign(name))


@dataclass
class Knowledge:
    """`anywhere` stands for all exposed areas, and `globals` for all that any call can reach."""

    may_assume: bool = True
    data: list[str] = field(default_factory=list)
    """The integers that are not to become parameters."""
    roots: dict[Hashable, Area] = field(default_factory=dict)
    joins: dict[Hashable, Any] = field(default_factory=dict)
    """The values of pointer variables where paths meet."""
    general_loops: set[Hashable] = field(default_factory=set)
    """The `for` loops that turned out to be no ranges, and the calls that may leave their row."""
    wrapping_loops: set[Hashable] = field(default_factory=set)
    """Those of them whose index may count past its type."""
    anywhere: Area = field(default_factory=lambda: special_area(WORLD))
    globals: Area = field(default_factory=lambda: special_area(WORLD))
    world: Area = field(default_factory=lambda: special_area(WORLD))


class Activation(NamedTuple):
    """A function that is being translated, with where its `return` goes."""

    function: Function
    frame: Frame
    result: Area | None = None
    values: dict[Symbol, Value] = {}  # noqa: RUF012
    """Arguments that are substituted, not stored."""


class Context:
    def __init__(self, unit: Unit, region: Scop, knowledge: Knowledge) -> None:
        self.unit, self.region, self.knowledge = unit, region, knowledge
        self.is_stale = False
        """Something was learnt too late for this translation."""
        self.stack = [Activation(region.function, ())]
        self.nodes: list[Node] = []
        self.location = NOWHERE
        self.names: dict[Area, str] = {}
        self.areas: dict[str, Area] = {WORLD: knowledge.world}
        self.indices: dict[Area, str] = {}
        self.loops: tuple[Hashable, ...] = ()
        self.owners: dict[Area, Hashable] = {}
        """The loop in whose body each local is declared."""
        self.pointers: dict[Area, Pointer] | None = {}
        """The pointer variables that have changed; None where no path leads."""
        self.arrived: set[Hashable] = set()
        self.labels: dict[Hashable, str] = {}
        self.definitions: dict[Area, Expr] = {}
        """The value of each local integer that never changes."""
        self.extents: dict[Area, list[Expr | None]] = {}
        self.contents: dict[Area, tuple[int | float, ...] | None] = {}
        self.enumerators: dict[Symbol, Value] = {}
        self.reaches: dict[tuple[frozenset[Area], tuple[Hashable, ...]], str] = {}
        self.copied: dict[Area, int] = {}
        """How many of a struct's members were known when it was first copied."""
        self.ranges: list[tuple[Hashable, Area, tuple[Expr, ...], tuple[Node, ...]]] = []
        self.places: dict[Hashable, Location] = {}
        self.notes: dict[str, Location] = {}
        self.copies = count()
        """Numbers the copies that references are bound to."""
        self.inlined_tokens = self._expanded = 0
        self.plain: dict[tuple[Symbol, Frame, int], Area] = {}
        """The area of which a variable with so many subscripts has been found to be a cell."""
        self._owning: set[Hashable] = set()
        self._suffixes: dict[str, Iterator[int]] = {}

    def evaluate(self, node: Syntax) -> Operand:
        raise NotImplementedError

    def block(self, items: list[Syntax]) -> None:
        raise NotImplementedError

    def type_of(self, node: Syntax) -> CType:
        raise NotImplementedError

    @property
    def frame(self) -> Frame:
        return self.stack[-1].frame

    def unmodelled(self, what: str, ctype: CType) -> Exception:
        """What to raise for a use of a type. If its header is missing, the user can mend that."""
        if not (isinstance(ctype, Foreign) and ctype.is_missing):
            return Unmodelled(what)
        problem, source = f"the type '{ctype.spelling}' is not declared", self.unit.source
        return SourceError(problem, self.location, source.hint(""), source.line(self.location))

    def dtypes(self, names: Iterable[str]) -> list[str]:
        types = (self.areas[name].ctype for name in names if name in self.areas)
        return [ctype.dtype for ctype in types if isinstance(ctype, Scalar)]

    def value(self, node: Syntax) -> Value:
        return self.number(self.evaluate(node))

    def number(self, operand: Operand) -> Value:
        if isinstance(operand, Whole):
            raise Unmodelled("a struct as a number")
        if isinstance(operand, Pointer):
            self.escape(operand.areas)
            return Value(Opaque("an address", self.evidence(operand), dtype="int64"), "int64")
        return operand

    def integer(self, node: Syntax, what: str) -> Value:
        value = self.value(node)
        if is_float(value.dtype):
            raise self.unit.fault(f"{what} is not an integer", node, "cast it to int")
        return value

    def emit(self, target: Ref | None, value: Expr, name: str = "") -> None:
        self.nodes.append(Statement((target,) if target else (), (value,), self.location, name))

    def note(self, text: str) -> None:
        self.notes.setdefault(text, self.location)

    @contextmanager
    def collecting(self) -> Iterator[list[Node]]:
        outer, self.nodes = self.nodes, []
        try:
            yield self.nodes
        finally:
            self.nodes = outer

    @contextmanager
    def trial(self) -> Iterator[list[Node]]:
        """Translate, and then forget what that did."""
        pointers, ranges = self.pointers, len(self.ranges)
        try:
            with self.collecting() as nodes:
                yield nodes
        finally:
            self.pointers = pointers
            del self.ranges[ranges:]

    @contextmanager
    def inside(self, activation: Activation) -> Iterator[None]:
        self.stack.append(activation)
        try:
            yield
        finally:
            self.stack.pop()

    def charge(self, size: int) -> None:
        """Calls and initialisers expand as macros do, and are held to the same limit."""
        self._expanded += size
        check_limit("macro_tokens", self._expanded, "the expansion of this code", self.location)

    def learn(self, known: set[Any], facts: Iterable[Any]) -> None:
        size = len(known)
        known.update(facts)
        self.is_stale |= len(known) > size

    def escape(self, areas: Collection[Area]) -> None:
        for area in areas:
            self.learn(area.marks, ["escaped", "exposed"] if area.origin == "heap" else [])
            area.marks |= {"escaped", "exposed"}

    def evidence(self, pointer: Pointer) -> tuple[Expr, ...]:
        """What must be read to know a pointer's value in full, and not just its subscripts."""
        if pointer.variable is None:
            return pointer.operands
        self.learn(pointer.variable.marks, ["vague"])
        return (*pointer.operands, self.helper(pointer.variable, "target"))

    def resolved(self, ctype: CType) -> CType:
        """The type with each `typeof` and `auto` worked out."""
        match ctype:
            case TypeOf(None):
                raise Unmodelled("auto")
            case TypeOf(Syntax() as operand, decays):
                found = self.type_of(operand)
                return PointerTo(found.element) if decays and isinstance(found, ArrayOf) else found
            case PointerTo(target):
                return replace(ctype, target=self.resolved(target))
            case ArrayOf(element):
                return replace(ctype, element=self.resolved(element))
        return ctype

    def variable(self, symbol: Symbol) -> Area:
        frame = () if symbol.kind in ("global", "static", "undeclared") else self.stack[-1].frame
        if (symbol, frame) not in self.knowledge.roots:
            ctype = self.resolved(symbol.ctype)
            if ctype is UNDECLARED:
                raise self.region.undeclared(symbol)
            sizes, cell = dimensions(ctype)
            if symbol.kind == "argument" and isinstance(ctype, ArrayOf):
                sizes, cell = [], PointerTo(ctype.element)
            origin = "kernel" if frame else self.region.origin_of(symbol)
            area = self.knowledge.roots[symbol, frame] = Area(symbol, frame, origin, cell, sizes)
            if self.region.is_exposed(symbol):
                area.marks |= {"exposed", "escaped"}
        return self.knowledge.roots[symbol, frame]

    def child(self, parent: Area, step: str, ctype: CType) -> Area:
        if step not in parent.children:
            sizes, cell = dimensions(self.resolved(ctype))
            area = Area(parent.symbol, parent.frame, parent.origin, cell, sizes, parent, step)
            if step == POINTEE:
                declared = parent.symbol.ctype if parent.symbol.kind == "argument" else None
                first = (
                    declared.size if isinstance(declared, ArrayOf) and not parent.parent else None
                )
                is_reference = isinstance(parent.ctype, PointerTo) and parent.ctype.is_reference
                area.sizes = [first, *sizes]
                area.is_single = is_reference or isinstance(ctype, Record)
            parent.children[step] = area
        return parent.children[step]

    def helper(self, pointer: Area, step: str) -> Ref:
        """One of the integers that stand for a pointer variable."""
        if f" {step}" not in pointer.children:
            area = Area(pointer.symbol, pointer.frame, "helper", Scalar("int64"), [], pointer, step)
            pointer.children[f" {step}"] = area
        return Ref(self.name_of(pointer.children[f" {step}"]))

    def temporary(self, stem: str, ctype: CType, key: Hashable = None) -> Area:
        """A new local. With a `key`, every translation gets the same one."""
        area = Area(
            Symbol(stem, ctype, Token(stem, self.location, 0), "local"), self.frame, "kernel", ctype
        )
        if key is not None:
            area = self.knowledge.roots.setdefault((key, self.frame), area)
        self.own(area)
        return area

    def saved(self, value: Value, stem: str = "value") -> Value:
        """The value as it is now, whatever later statements change."""
        if isinstance(value.expr, Literal):
            return value
        ref = Ref(self.name_of(self.temporary(stem, Scalar(value.dtype))))
        self.emit(ref, value.expr)
        return Value(ref, value.dtype)

    def may_change(self, expr: Expr, target: Pointer | None) -> bool:
        """Whether it may have another value when it is evaluated again, after writes there."""
        roots = {area.root for area in target.areas} if target else set()
        read = (self.areas[name] for name in arrays_in(expr) if name in self.areas)
        return has_call(expr) or any(x.root in roots and x.origin != "helper" for x in read)

    def settled(
        self, pointer: Pointer, target: Pointer | None = None, always: bool = False
    ) -> Pointer:
        """The pointer with the operands that `may_change`, or `always` all, evaluated once."""

        def once(exprs: tuple[Expr, ...]) -> tuple[Expr, ...]:
            return tuple(
                self.saved(Value(x, "int64"), "offset").expr
                if always or self.may_change(x, target)
                else x
                for x in exprs
            )

        return pointer._replace(at=pointer.at and once(pointer.at), evidence=once(pointer.evidence))

    def own(self, area: Area) -> None:
        if self.loops:
            self.owners[area] = self.loops[-1]
            self._owning.add(self.loops[-1])

    def owner_of(self, area: Area) -> Hashable:
        is_shared = area.origin != "helper" and area.is_behind_pointer
        return None if is_shared or "reused" in area.root.marks else self.owners.get(area.root)

    def private_to(self, loop: Hashable) -> tuple[str, ...]:
        if loop not in self._owning:
            return ()
        return tuple(name for area, name in self.names.items() if self.owner_of(area) == loop)

    def name_of(self, area: Area) -> str:
        """Variables from outside the kernel keep their names; its own ones give way."""
        if area.symbol.name == WORLD:
            return WORLD
        if area not in self.names:
            stem = f"&{area.title}" if isinstance(area.ctype, PointerTo) else area.title
            is_own = area.origin in ("kernel", "heap", "helper", "static")
            numbers = self._suffixes.setdefault(stem, count()) if is_own else count()
            self.names[area] = next(
                name
                for name in (f"{stem}_{n}" if n else stem for n in numbers)
                if name not in self.areas
                and self.region.visible.get(name) in (None, None if is_own else area.symbol)
            )
            self.areas[self.names[area]] = area
        return self.names[area]

    def reach(self, areas: Iterable[Area]) -> Ref:
        """A placeholder for every cell that the areas hold or point to. `Reaches` expands it."""
        return Ref(
            self.reaches.setdefault((frozenset(areas), self.loops), f"<{len(self.reaches)}>")
        )
