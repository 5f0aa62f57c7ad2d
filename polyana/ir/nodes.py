"""The loop IR that every reader fills and every writer prints.

Indices, parameters and arrays are three separate sets of names, and a name may be any text;
writers choose identifiers. No loop reuses the index of a loop around it.

A condition, and a loop's start and stop, have the same value wherever in their body they are
evaluated (`polyana.passes.normalize` sees to that). So a transformation may repeat a test around
each statement that it guards. The one exception is `Loop.condition`.

Readers may also emit `While`, `Label` and `Goto`. The passes replace them, so a kernel holds only
statements, loops and conditions.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields
from math import copysign
from operator import attrgetter
from typing import Literal as OneOf

from polyana.errors import Location
from polyana.ir.expressions import (
    CALL,
    SCALAR,
    Expr,
    Index,
    Literal,
    Op,
    Opaque,
    Ref,
    children,
    features,
    op,
    parts_with,
    show,
)

NOWHERE = Location()
WORLD = "<state>"
"""The scalar that stands for whatever an unknown call can reach outside the kernel."""


class Code:
    """Prints as the code that it stands for."""

    __slots__ = ("_features",)
    _features: int

    def __repr__(self) -> str:
        return "\n".join(text for text, _ in lines_of(self))


@dataclass(frozen=True, slots=True, repr=False)
class Array(Code):
    """A variable. A scalar has the shape `()`, and an extent that is not known is None.

    `dtype` is NumPy's name for the type, or None where the source gives none. A local array with
    none has the type of the input array that `like` names, or the type that `like` gives as a
    formula over the inputs (`polyana.passes.array_types`).

    `storage` says who else sees it: the caller passes an `argument`; an `outer` variable is a
    global, or is declared in the function around a scop; a `local` is neither read before the
    kernel nor seen after it. `contents` holds a constant's values in row-major order.

    A scalar that `is_value` only names a step of a computation, as an SSA value does. `distribute`
    keeps its uses together unless it is given groups.

    A scalar input of Python has no `dtype`, since it may be given a number of any kind. Where
    no call says which, it has the NumPy type of its `example`, if it has one.

    Two fields matter only to counts of bytes and of cache misses. `cell_bytes` is the size of a
    cell whose true type NumPy lacks, such as `long double`. `is_row_major` is false where the
    source lays the cells out in another way, or in rows that lie apart.
    """

    name: str
    shape: tuple[Expr | None, ...] = ()
    dtype: str | None = None
    storage: OneOf["argument", "outer", "local"] = "argument"
    contents: tuple[int | float, ...] | None = None
    like: str | Expr | None = None
    is_value: bool = field(default=False, kw_only=True)
    cell_bytes: int | None = field(default=None, kw_only=True)
    is_row_major: bool = field(default=True, kw_only=True)
    example: str | None = field(default=None, kw_only=True)

    def __eq__(self, other: object) -> bool:
        """`0.0 == -0.0`, but tables that differ so must not share compiled code."""
        if not isinstance(other, Array) or _fields_of(self) != _fields_of(other):
            return False
        pairs = zip(self.contents or (), other.contents or ())
        return self.contents is other.contents or all(
            x or copysign(1, x) == copysign(1, y) for x, y in pairs
        )


_fields_of = attrgetter(*(x.name for x in fields(Array)))


@dataclass(frozen=True, slots=True, repr=False)
class Statement(Code):
    """Evaluates all of `values` and all subscripts, and then writes `targets` in order.

    There is one value for each target, or one for them all (`a = b = 0`; a bare call has no
    target). A value converts to the type of its target.
    """

    targets: tuple[Ref, ...]
    values: tuple[Expr, ...]
    location: Location = NOWHERE
    name: str = ""


@dataclass(frozen=True, slots=True)
class Parallel:
    """A mark that a loop's iterations run at once, with what OpenMP's clauses must say.

    `reductions` pairs an operator (`+`, `*`, `min`, `max`) with an array. Each thread has its
    own copy of `private` and `last_private` arrays; the latter keep the last iteration's value.
    """

    reductions: tuple[tuple[str, str], ...] = ()
    private: tuple[str, ...] = ()
    last_private: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Vector(Parallel):
    """A mark that a loop's iterations may share a vector: any number, or up to `lanes`."""

    lanes: int = 0


@dataclass(frozen=True, slots=True, repr=False)
class Loop(Code):
    """`for index in range(start, stop, step)`; the step is a constant and not zero.

    `private` names the local arrays that each iteration has afresh. `name` is what users call
    the loop, and is unique in its kernel. With a `scale`, an expression that is at least 1, the
    index moves by `step * scale`.

    The stop of a loop that data may end is not known in advance. It is the operation `while` of
    the loop's `condition` and, if it has one, its `bound`.
    """

    index: str
    start: Expr
    stop: Expr
    step: int
    body: Body
    location: Location = NOWHERE
    private: tuple[str, ...] = ()
    name: str = ""
    parallel: Parallel | None = None
    scale: Expr | None = None
    vector: Vector | None = None

    @property
    def condition(self) -> Expr | None:
        """A test that is made before each iteration, and ends the loop if it fails."""
        stop = self.stop
        return stop.operands[0] if type(stop) is Op and stop.name == "while" else None

    @property
    def bound(self) -> Expr | None:
        """The stop that holds whatever the data. A `while` has none."""
        return self.stop if self.condition is None else (*children(self.stop), None)[1]


@dataclass(frozen=True, slots=True, repr=False)
class If(Code):
    """Runs `body` where the condition is not zero, and `orelse` elsewhere."""

    condition: Expr
    body: Body
    orelse: Body = ()
    location: Location = NOWHERE


@dataclass(frozen=True, slots=True, repr=False)
class While(Code):
    """Repeats `body` until the condition fails. Each iteration has `private` afresh."""

    condition: Expr
    body: Body
    location: Location = NOWHERE
    private: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True, repr=False)
class Label(Code):
    """A place to jump to. Its name is unique in its program."""

    name: str
    location: Location = NOWHERE


@dataclass(frozen=True, slots=True, repr=False)
class Goto(Code):
    """A jump to a label, which may be anywhere but inside a `Loop` that the jump is not in."""

    label: str
    location: Location = NOWHERE


Node = Statement | Loop | If | While | Label | Goto
Body = tuple[Node, ...]


@dataclass(frozen=True, slots=True)
class Source:
    """The text that a kernel was read from, and the first and last line that it covers.

    `spellings` is for the variables that the text reaches in another way than by name and
    subscripts: `b[{}].pos`, with `{}` for each subscript. None says that it cannot reach one.
    """

    language: OneOf["c", "python", "mlir", "openscop"]
    file: str
    text: str = field(repr=False)
    first_line: int
    last_line: int
    spellings: tuple[tuple[str, str | None], ...] = field(default=(), kw_only=True)
    extent: OneOf["function", "scop", "fragment"] = field(default="function", kw_only=True)


@dataclass(frozen=True, slots=True)
class Note:
    """Something that a reader took for granted, and that is no condition on parameters."""

    text: str
    location: Location = NOWHERE

    def __str__(self) -> str:
        return f"line {self.location.line}: {self.text}" if self.location.line else self.text


@dataclass(frozen=True, slots=True, repr=False)
class Program(Code):
    """A kernel.

    `arguments` lists the function's own, parameters and arrays alike, in order. A parameter
    that is not among them is an outer variable or an array's extent (`Array.shape` then holds
    it). `assumptions` are conditions on parameters; `returns` are evaluated after the body.
    `bound` records the parameters that have been replaced by values. Once `transformed`, the
    body is no longer that of `source`. `defaults` are the numbers that arguments left out take.

    `premises` are what a reader or a step assumed, and a valid run may break. `fallback` is the
    kernel for such runs, unless the body is right for them too; it may need more extents. A premise
    narrows the analysis only if it is among the `assumptions` as well.

    `requirements` are conditions without which a run is an error, such as that two shapes agree.
    Those that are affine are among the assumptions too.

    A parameter in `loaded` is not given by the caller. One statement, outside all loops and before
    all its uses, stores its value in the local scalar of the same name.

    The updates of the `reassociated` variables may run in another order than in the source.
    """

    name: str
    parameters: tuple[str, ...]
    arrays: tuple[Array, ...]
    body: Body
    arguments: tuple[str, ...] = ()
    assumptions: tuple[Expr, ...] = ()
    returns: tuple[Expr, ...] = ()
    bound: tuple[tuple[str, int], ...] = ()
    source: Source | None = field(default=None, compare=False)
    transformed: bool = field(default=False, compare=False)
    defaults: tuple[tuple[str, int | float], ...] = ()
    premises: tuple[Expr, ...] = ()
    fallback: Program | None = field(default=None, repr=False)
    loaded: tuple[str, ...] = ()
    reassociated: tuple[str, ...] = field(default=(), compare=False)
    requirements: tuple[Expr, ...] = ()
    notes: tuple[Note, ...] = field(default=(), compare=False)


LOOP, IF, JUMP, SCALE, ASSIGNMENT = map(features, ("loop", "if", "jump", "scale", "assignment"))
_OWN_FEATURES = {Statement: 0, Loop: LOOP, If: IF, While: JUMP, Label: JUMP, Goto: JUMP}


def features_of(*nodes: Node) -> int:
    """The `features` of all the expressions in these nodes, targets included, and of the nodes.

    Those of nodes are "loop", "if", "scale" for a loop that has one, "assignment" for a statement
    that assigns a scalar, and "jump" for a `While`, a `Label` or a `Goto`.
    """
    found = 0
    for node in nodes:
        try:
            found |= node._features
        except AttributeError:
            own = _OWN_FEATURES[type(node)]
            if type(node) is Statement:
                for target in node.targets:
                    own |= target.features if target.subscripts else SCALAR | ASSIGNMENT
            else:
                own |= features_of(*nodes_under(node))
                own |= SCALE if type(node) is Loop and node.scale else 0
            for expr in node.values if type(node) is Statement else expressions_of(node):
                own |= expr.features
            object.__setattr__(node, "_features", own)
            found |= own
    return found


def with_results(program: Program) -> Body:
    """The body, and then a statement that evaluates what the kernel returns."""
    return *program.body, Statement((), program.returns)


def nodes_in(body: Body) -> Iterator[Node]:
    """Every node, in source order."""
    stack = list(reversed(body))
    while stack:
        node = stack.pop()
        yield node
        if type(node) is Loop:
            stack += node.body[::-1]
        elif type(node) is not Statement:
            stack += nodes_under(node)[::-1]


def nodes_under(node: Node) -> Body:
    """The nodes directly inside a node."""
    if isinstance(node, (Loop, While)):
        return node.body
    return node.body + node.orelse if isinstance(node, If) else ()


def expressions_of(node: Node) -> tuple[Expr, ...]:
    """What the node itself evaluates: not its body, and of its targets only the subscripts."""
    if isinstance(node, Loop):
        return (node.start, node.stop, node.scale) if node.scale else (node.start, node.stop)
    if isinstance(node, Statement):
        found = node.values
        for target in node.targets:
            found += target.subscripts
        return found
    return (node.condition,) if isinstance(node, (If, While)) else ()


def with_body(loop: Loop, body: Body, name: str | None = None) -> Loop:
    """`dataclasses.replace` of a loop's body and perhaps its name, in half the time."""
    head = loop.index, loop.start, loop.stop, loop.step, body, loop.location, loop.private
    return Loop(*head, loop.name if name is None else name, loop.parallel, loop.scale, loop.vector)


def stop_of(condition: Expr | None, bound: Expr | None) -> Expr:
    """The stop of a loop with this `Loop.condition` and this `Loop.bound`."""
    if condition is None and bound is not None:
        return bound
    return Op("while", (condition or Literal(1), *filter(None, [bound])))


def step_of(loop: Loop) -> Expr:
    """What an iteration adds to the index."""
    if loop.scale is None:
        return Literal(loop.step)
    return stride_of(loop) if loop.step > 0 else op("neg", stride_of(loop))


def stride_of(loop: Loop) -> Expr:
    """The size of the step."""
    if loop.scale is None:
        return Literal(abs(loop.step))
    return loop.scale if abs(loop.step) == 1 else op("*", abs(loop.step), loop.scale)


def iterations_of(loop: Loop) -> Expr:
    """The condition that the loop's index is one of its values."""
    index = Index(loop.index)
    first, beyond = (">=", "<") if loop.step > 0 else ("<=", ">")
    tests = [op(first, index, loop.start), op(beyond, index, loop.stop)]
    if loop.condition and loop.bound:
        tests.append(op(beyond, index, loop.bound))
    if abs(loop.step) > 1 or loop.scale:
        tests.append(op("==", op("mod", op("-", index, loop.start), stride_of(loop)), 0))
    return Op("and", tuple(tests))


def written_arrays(body: Body) -> set[str]:
    """The names of the arrays that `body` may write."""
    nodes = list(nodes_in(body))
    names = {ref.array for node in nodes if type(node) is Statement for ref in node.targets}
    if features_of(*body) & CALL:
        calls = parts_with(CALL, [x for node in nodes for x in expressions_of(node)])
        names.update(ref.array for x in calls if isinstance(x, Opaque) for ref in x.writes)
    return names


def show_header(loop: Loop, shown: Callable[[Expr], str] = show) -> str:
    """The first line of a loop. `shown` writes its bounds."""
    step = "" if step_of(loop) == Literal(1) else f", {show(step_of(loop))}"
    if loop.bound is None:
        values = f"count({shown(loop.start)}{step})"
    else:
        values = f"range({shown(loop.start)}, {shown(loop.bound)}{step})"
    test = f" while {show(loop.condition)}" if loop.condition else ""
    return f"for {loop.index} in {values}{test}:"


def show_statement(statement: Statement) -> str:
    joint = " = " if len(statement.values) == 1 else ", "
    targets = joint.join(map(show, statement.targets))
    values = ", ".join(map(show, statement.values))
    return f"{targets} = {values}" if targets else values


def lines_of(x: object, depth: int = 0) -> Iterator[tuple[str, object]]:
    """The indented lines of a program, an array or a node, each with the part that it shows."""
    indent, inside = "  " * depth, getattr(x, "body", ())
    match x:
        case Program():
            passed = [array for array in x.arrays if array.storage == "argument"]
            yield f"program {x.name}({', '.join(map(str, [*x.parameters, *passed]))}):", x
            yield from ((f"  assume {show(test)}", None) for test in x.assumptions)
            inside = *(array for array in x.arrays if array not in passed), *x.body
        case Array():
            extents = ", ".join(":" if n is None else show(n) for n in x.shape)
            storage = "" if x.storage == "argument" else f"{x.storage} "
            yield f"{indent}{storage}{x.name}: {x.dtype or 'any'}{extents and f'[{extents}]'}", x
        case Statement():
            yield f"{indent}{x.name and f'{x.name}: '}{show_statement(x)}", x
        case Loop():
            yield f"{indent}{show_header(x)}{'  # marked parallel' * bool(x.parallel)}", x
        case If() | While():
            yield f"{indent}{type(x).__name__.lower()} {show(x.condition)}:", x
        case Label() | Goto():
            yield indent + (f"{x.name}:" if isinstance(x, Label) else f"goto {x.label}"), x
        case _:
            yield f"{indent}{x!r}", None
    for part in inside if isinstance(inside, tuple | list) else [inside]:
        yield from lines_of(part, depth + 1)
    if isinstance(x, If) and x.orelse:
        yield f"{indent}else:", None
        for part in x.orelse:
            yield from lines_of(part, depth + 1)
    if isinstance(x, Program) and x.returns:
        yield f"  return {', '.join(map(show, x.returns))}", None
