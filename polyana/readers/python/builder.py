"""The kernel that is being built: its nodes, its variables and what is known at its end.

Python declares nothing, so some things show only after the code that depends on them: that an
argument is an integer, or that a loop swaps two arrays. Such a finding goes into `Findings`, and
the function is read again. Each reading knows more than the last, so there are only a few.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import count
from typing import Any, NoReturn

from polyana.budget import check_limit
from polyana.errors import Location, SourceError
from polyana.ir.expressions import (
    INDEX,
    OPAQUE,
    PARAMETER,
    REF,
    Cast,
    Expr,
    Index,
    Op,
    Opaque,
    Parameter,
    Ref,
    children,
    op,
    parts_with,
)
from polyana.ir.nodes import Array, Node, Statement
from polyana.ir.traversal import substituted
from polyana.ir.uses import arrays_in
from polyana.passes.array_types import formula_of, known_dtype, of_dtype, promoted, sample
from polyana.passes.exit_values import last_value
from polyana.passes.facts import Facts
from polyana.passes.indexed import Reduction
from polyana.passes.kinds import is_weak
from polyana.passes.normalize import fresh_name
from polyana.passes.sums import ONE, ZERO, subtract
from polyana.passes.temporaries import is_closed, is_small
from polyana.readers.python.inputs import Given
from polyana.readers.python.parameters import integer_operands
from polyana.readers.python.surroundings import Surroundings
from polyana.readers.python.values import Shape, Tensor, Value, variable


class ReadAgain(Exception):
    """Raised to start the reading again, once `Findings` holds something new."""


@dataclass
class Findings:
    """What earlier readings of one function have shown."""

    given: dict[str, Given] = field(default_factory=dict)
    ranks: dict[str, int] = field(default_factory=dict)
    """The least rank that its uses allow each input, and the result of each unknown call."""
    integers: set[str] = field(default_factory=set)
    """The scalar inputs that are parameters."""
    fractions: set[str] = field(default_factory=set)
    """The inputs with a float default. A comparison with an index does not make them integers."""
    sizes: set[Expr] = field(default_factory=set)
    """The parameters that bound a loop or give a shape."""
    units: set[Expr] = field(default_factory=set)
    """The extents that must be 1, since the shapes agree only if they broadcast."""
    modified: set[str] = field(default_factory=set)
    """The names of lists of constants that are written, and so are no tables."""
    unreadable: dict[str, SourceError] = field(default_factory=dict)
    """The functions that are called and cannot be inlined, each with the reason."""
    facts: Facts = field(default_factory=Facts)
    """No facts. All `Facts` derive from it, so that answers are remembered between readings."""
    outlive: set[str] = field(default_factory=set)
    """The variables that are read outside the loops whose index they are."""
    assumed: tuple[Expr, ...] = ()
    places: dict[tuple[str, int], Any] = field(default_factory=dict)
    """What is known of each loop and call, by its number in the order of reading."""

    def revised(self) -> NoReturn:
        """Read again, without whatever followed from the old ranks and parameters."""
        self.assumed, self.places = (), {}
        raise ReadAgain


@dataclass(eq=False)
class Level:
    """A loop around the present place. It has `values` if it is a range with a constant step."""

    index: str = ""
    values: tuple[Expr, Expr, int] | None = None
    private: list[str] = field(default_factory=list)

    @cached_property
    def ends(self) -> tuple[Expr | None, Expr | None]:
        """The least and the greatest value of its index, where no statement can change them."""
        if self.values is None:
            return None, None
        start, _, step = self.values
        first, last = (x if is_closed(x) else None for x in (start, last_value(*self.values)))
        return (first, last) if step > 0 else (last, first)

    @cached_property
    def conditions(self) -> list[Expr]:
        """What holds of its index. Plain loops are read with no need of them."""
        index = Index(self.index)
        found: list[Expr] = [op(s, index, x) for s, x in zip((">=", "<="), self.ends) if x]
        if self.values and len(found) == 2 and abs(step := self.values[2]) > 1:
            found.append(op("==", op("mod", subtract(index, self.values[0]), abs(step)), 0))
        return found


class Builder:
    """`around` and `node` say what is being read, and `location` where its statement is."""

    def __init__(self, around: Surroundings, findings: Findings, reserved: set[str]) -> None:
        self.around, self.findings, self.reserved = around, findings, reserved
        self.node: ast.AST = ast.Pass()
        self.location = Location()
        self.naming = "tmp"
        """What the source calls the result of the call that is being read."""
        self.body: list[Node] = []
        self.levels = [Level()]
        self.numbers = count()
        self.sequence = count()
        """Numbers the loops and calls alike in each reading."""
        self.inlined = 0

        self.arrays: dict[str, Array] = {}
        self.stems: dict[str, str] = {}
        """The source's name for each variable."""
        self.types: dict[str, Expr] = {}
        self.indices: set[str] = set()
        """The variables in which loops leave their indices."""
        self.wholes: dict[Tensor, bool] = {}
        """Whether each tensor that has been subscripted is all of an array."""
        self.fixed: dict[Expr, Expr] = {}
        """The scalars that are assigned in one place, with their values."""
        self.saved: dict[Expr, Ref] = {}
        """The integers that such a scalar is known to hold still."""
        self.reductions: dict[str, Reduction] = {}
        """What each accumulator in an unstored tensor stands for."""
        self.updated: list[str] = []
        self.frozen: dict[str, Callable[[], None]] = {}
        """The arrays that a copy stands in for, each with what to do if it is written after all."""

        self.handovers: list[tuple[str, str]] = []
        """Each slot of a loop with an array that is copied to it, where the source only renames."""
        self.aliases: list[set[str]] = []
        """For each loop, the slots and arrays that it leaves as one array in the source."""
        self.conversions = 0
        """How many values have been given a type, or left as they were because they had it."""
        self.choices: set[Ref] = set()
        """The scalars that say of which array an unknown call has returned a view."""
        self.turned: set[str] = set()
        """The locals that NumPy may lay out in another order than by rows, as it does `A.T * 2`."""

        self.origins: dict[str, frozenset[str]] = {}
        """The inputs of unstated rank that each variable may have its rank from."""
        self.sources: dict[str, set[str]] = {}
        """The scalar inputs that must be integers if each scalar is one."""
        self.shapes: dict[int, tuple[Tensor, Shape]] = {}
        """The array whose `shape` each tuple is, by the tuple's identity."""
        self.sites: dict[Expr, str] = {}
        """What each unknown call is called in `Findings.ranks`."""
        self.passed: set[str] = set()
        """The inputs of unstated rank that an unknown call is given."""
        self.evidence: dict[str, int] = {}
        self.demands: dict[str, tuple[int, SourceError]] = {}

        self.extents: dict[Expr, tuple[str, int]] = {}
        """The parameters that are sizes of inputs, with the array and the axis."""
        self.input_shapes: dict[str, Shape] = {}
        self.measured: dict[Expr, str | None] = {}
        """The extents that the source asks for, with its name for each."""
        self.from_the_end: set[tuple[str, Expr]] = set()
        """Subscripts of arrays that have wrapped already, as `A[-2]` has. None wraps twice."""
        self.assumed: list[Expr] = list(findings.assumed)
        self.checked: list[Expr] = []
        """The conditions that a run must meet, and that are too intricate to reason with."""
        self.guards: list[Expr | Level] = []
        """The loops and the tests around the present place."""
        self.clamps: dict[Expr, tuple[Expr, Expr]] = {}
        """The terms that clamp a slice, each with the condition that it does not, and the size."""
        self.broadcasts: list[Expr] = []
        """The extents that were assumed to agree, and might instead be 1."""
        self._facts = findings.facts
        self._known_for: object = None

    def error(self, problem: str, hint: str = "") -> SourceError:
        return self.around.error(problem, self.node, hint)

    # What is known.

    @property
    def everywhere(self) -> Facts:
        """What holds throughout the kernel."""
        sizes = [op(">=", extent, 0) for extent in self.extents]
        return self._facts.instead([*sizes, *self.assumed])

    @property
    def conditions(self) -> list[Expr]:
        """Those of the loops and the tests around the present place."""
        return [y for x in self.guards for y in (x.conditions if isinstance(x, Level) else [x])]

    @property
    def facts(self) -> Facts:
        """What holds here."""
        key = len(self.extents), len(self.assumed), tuple(self.guards)
        if self._known_for != key:
            self._known_for, self._facts = key, self.everywhere.given(*self.conditions)
        return self._facts

    def is_steady(self, expr: Expr) -> bool:
        """Whether it is an integer that no later statement changes."""
        if self.fixed and not is_closed(expr):
            expr = substituted(expr, dict.fromkeys(self.fixed, ZERO))
        return is_closed(expr)

    def type_of(self, value: Expr) -> Expr:
        formula = formula_of(value, self.types)
        if not is_small(formula):
            raise self.error("the type of this value depends on too many inputs", "give like=")
        return formula

    def join_types(self, other: Mapping[str, Expr]) -> None:
        """Where another path meets this one, each variable gets a type that holds both values."""
        own = self.types
        own |= {x: promoted(y, own[x]) for x, y in other.items() if y is not own[x]}

    def origin_of(self, value: Value) -> frozenset[str]:
        """The inputs of unstated rank that a value may have its rank from."""
        found: set[str] = set()
        pending = [value.element if isinstance(value, Tensor) else value]
        for part in pending:
            if isinstance(part, Ref):
                found.update(self.origins.get(part.array, ()))
            elif isinstance(part, Op) and self._is_possible_view(part):
                pending.append(part.operands[1])  # its rank is not that of what it may view
            elif isinstance(part, (Op, Cast)):
                pending += children(part) if part.features & (REF | OPAQUE) else ()
            elif isinstance(part, Opaque) and part in self.sites:
                found.add(self.sites[part])
        return frozenset(found)

    def _is_possible_view(self, element: Op) -> bool:
        """Whether this is an element of what an unknown call returned. See `possible_view`."""
        return element.name == "select" and not self.choices.isdisjoint(
            children(element.operands[0])
        )

    # Variables.

    def fresh(self, stem: str, own: bool = False) -> str:
        """`stem`, `stem2`, ... Only a variable's `own` name may be one that the kernel uses."""
        names = (f"{stem}{n}" if n > 1 else stem for n in count(1))
        free = (x for x in names if x not in self.reserved or (own and x == stem))
        return next(x for x in free if x not in self.stems)

    def declare(self, array: Array, stem: str, depth: int | None = None) -> None:
        """A local is private to the innermost loop, or to the one at `depth`."""
        self.arrays[array.name], self.stems[array.name] = array, stem
        if array.storage == "local" and array.contents is None:
            self.levels[-1 if depth is None else depth].private.append(array.name)

    def new_scalar(self, stem: str, depth: int | None = None, own: bool = False) -> Ref:
        name = self.fresh(stem, own)
        self.declare(Array(name, (), None, "local"), stem, depth)
        self.types[name] = sample(int)
        return Ref(name)

    def new_input(self, name: str, storage: Any) -> Value:
        """An argument or an outer variable, as far as it is known."""
        given, own = self.findings.given.get(name, Given()), self.fresh(name, own=True)
        rank = self.findings.ranks.get(name, int(given.array)) if given.rank is None else given.rank
        if name in self.findings.integers and not rank:
            self.stems[own] = name
            return Parameter(own)
        # A declared scalar would be one of Python's, and lose what a NumPy scalar does to types.
        dtype = given.dtype if rank else None
        is_numpys = given.kind is not None and not is_weak(given.kind)
        example = given.dtype if is_numpys and not rank else None
        self.declare(Array(own, (None,) * rank, dtype, storage, example=example), name)
        if given.dtype and given.kind:
            self.types[own] = of_dtype(given.dtype) if rank else sample(given.kind)
        if not rank and not (given.dtype or "int").startswith(("float", "bool")):
            self.sources[own] = {name}
        if given.rank is None:
            self.origins[own] = frozenset([name])
        return variable(own, self.new_extents(own, rank)) if rank else Ref(own)

    def new_extents(self, array: str, rank: int) -> Shape:
        shape = [Parameter(fresh_name(f"{array}_shape{k}", self.reserved)) for k in range(rank)]
        self.input_shapes[array] = tuple(shape)
        self.extents |= {extent: (array, axis) for axis, extent in enumerate(shape)}
        for extent in self.findings.units.intersection(shape):
            if op("==", extent, 1) not in self.assumed:
                self.assumed.append(op("==", extent, 1))
        return tuple(ONE if x in self.findings.units else x for x in shape)

    def new_array(
        self, stem: str, shape: Shape, formula: Expr, depth: int | None = None, own: bool = False
    ) -> str:
        """A local whose `shape` is made of parameters."""
        name, dtype = self.fresh(stem, own), known_dtype(formula)
        self.declare(
            Array(name, shape, dtype, "local", like=None if dtype else self.like(formula)),
            stem,
            depth,
        )
        self.types[name] = of_dtype(dtype) if dtype else formula
        return name

    def like(self, formula: Expr) -> str | Expr:
        """A formula as `Array.like` holds it."""
        is_array = isinstance(formula, Ref) and self.arrays[formula.array].shape
        return formula.array if is_array and isinstance(formula, Ref) else formula

    def index_named(self, stem: str, own: bool = False) -> str:
        taken = {level.index for level in self.levels}
        return stem if own and stem not in taken else fresh_name(stem, taken | self.reserved)

    # Code.

    def emit(self, *nodes: Node) -> None:
        self.body += nodes
        if self.saved and not all(_only_sets(node, self.fixed) for node in nodes):
            self.saved = {}

    def assign(self, targets: tuple[Ref, ...], values: tuple[Expr, ...]) -> None:
        """One statement. A scalar takes the type of its value."""
        pairs = zip(targets, values * len(targets) if len(values) == 1 else values)
        if scalars := [(x.array, y) for x, y in pairs if not x.subscripts]:
            self._note_scalars(scalars)
        self.writing(*[x.array for x in targets])
        self.emit(Statement(targets, values, self.location))

    def _note_scalars(self, scalars: list[tuple[str, Expr]]) -> None:
        self.types |= {name: formula_of(value, self.types) for name, value in scalars}
        self.origins |= {
            name: self.origin_of(value)
            for name, value in scalars
            if self.arrays[name].storage == "local"
        }
        for name, value in scalars:
            inputs = [self.sources.get(x, set()) for x in integer_operands(value)]
            self.sources[name] = self.sources.get(name, set()).union(*inputs)

    def freeze(self, names: Iterable[str], problem: str, hint: str) -> None:
        """Refuse any later write to these arrays."""

        def refuse() -> None:
            raise self.error(problem, hint)

        self.frozen |= dict.fromkeys(names, refuse)

    def measure(self, value: Value, name: str | None = None) -> None:
        """Record that the source asks for a size, and the name that it gives it."""
        if isinstance(value, Parameter) and value in self.extents:
            self.measured[value] = self.measured.get(value) or name

    def check_unrolling(self, copies: int) -> None:
        check_limit("unroll_factor", copies, "the length of this list", self.location)

    def note_sizes(self, *exprs: Expr) -> None:
        self.findings.sizes |= {x for x in parts_with(PARAMETER, exprs) if type(x) is Parameter}

    def writing(self, *names: str) -> None:
        """Record that the source changes these variables in place."""
        for name in names:
            if self.arrays[name].contents is not None:
                self.findings.modified.add(self.stems[name])
                self.findings.revised()
            self.updated.append(name)
            if name in self.frozen:
                self.frozen[name]()

    def kept(self, value: Expr, stem: str = "tmp") -> Expr:
        """The present value of a number, whatever is assigned later."""
        if all(Ref(name) in self.fixed for name in arrays_in(value)) and is_small(value):
            return value
        copy = self.new_scalar(stem)
        self.assign((copy,), (value,))
        return copy

    def steadied(self, value: Expr, stem: str, dtype: str = "int64") -> Expr:
        """An integer or a truth value, in a form that can stand in a view or a fact."""
        if self.is_steady(value):
            return value
        if value not in self.saved:
            copy = self.new_scalar(stem)
            self.fixed[copy] = value
            self.assign((copy,), (Cast(dtype, value),))
            self.saved = self.saved | {value: copy}
        return self.saved[value]

    @contextmanager
    def block(self, *guards: Expr | Level) -> Iterator[list[Node]]:
        """Collect the nodes of a branch or a loop, in which `guards` hold."""
        outer, depth = self.body, len(self.guards)
        self.body, self.saved = [], {}
        self.guards += guards
        try:
            yield self.body
        finally:
            self.body, self.saved = outer, {}
            del self.guards[depth:]


def _only_sets(node: Node, scalars: dict[Expr, Expr]) -> bool:
    return isinstance(node, Statement) and bool(node.targets) and node.targets[0] in scalars


def varies(expr: Expr) -> bool:
    """Whether it depends on more than parameters."""
    return bool(expr.features & (REF | INDEX))
