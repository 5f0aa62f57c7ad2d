"""The names of one function: which it binds, what each stands for, and where each is needed."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from weakref import WeakKeyDictionary

from polyana.ir.expressions import Ref
from polyana.readers.python.inputs import arguments_of
from polyana.readers.python.surroundings import Surroundings
from polyana.readers.python.syntax import children_of, every_node
from polyana.readers.python.values import Tensor, Value

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_BINDING = (ast.Name, ast.alias, *_DEFINITIONS)
_OTHER_SCOPES = (ast.Lambda, ast.ListComp, ast.GeneratorExp, ast.SetComp, ast.DictComp)


def own_nodes(body: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Every node that is not inside a nested scope."""
    level, scopes = list(body), _DEFINITIONS + _OTHER_SCOPES
    while level:
        yield from level
        level = children_of([x for x in level if not isinstance(x, scopes)])


def bound_names(body: Iterable[ast.AST], augmented: bool = True) -> Iterator[str]:
    """Each name that the statements bind in their own scope, once for each place.

    Without `augmented`, `x += y` does not count, since it leaves an array where it is.
    """
    return _bound(list(own_nodes(body)), augmented)


def _bound(nodes: list[ast.AST], augmented: bool = True) -> Iterator[str]:
    updated = () if augmented else {id(x.target) for x in nodes if isinstance(x, ast.AugAssign)}
    for node in [x for x in nodes if isinstance(x, _BINDING)]:
        match node:
            case ast.Name(name, ast.Store() | ast.Del()) if id(node) not in updated:
                yield name
            case ast.alias(name, asname):
                yield asname or name.partition(".")[0]
            case ast.FunctionDef(name) | ast.AsyncFunctionDef(name) | ast.ClassDef(name):
                yield name


def names_read(*nodes: ast.AST) -> set[str]:
    parts = [part for node in nodes for part in every_node(node)]
    read = {x.id for x in parts if isinstance(x, ast.Name) and isinstance(x.ctx, ast.Load)}
    updated = [x.target for x in parts if isinstance(x, ast.AugAssign)]
    return read | {x.id for x in updated if isinstance(x, ast.Name)}


def function_of(node: ast.Lambda | None) -> ast.FunctionDef:
    """A lambda as a definition; with none, a function that does nothing."""
    (function,) = ast.parse("def anonymous(): pass").body
    assert isinstance(function, ast.FunctionDef)
    if node:
        function.args, function.body = node.args, [ast.copy_location(ast.Return(node.body), node)]
    return ast.copy_location(function, node) if node else function


def has_jumps(body: Iterable[ast.stmt]) -> bool:
    return any(isinstance(x, ast.Break | ast.Continue | ast.Return) for x in statements_in(body))


def _live_before(
    body: list[ast.stmt], after: set[str], always: set[str], record: dict[int, set[str]] | None
) -> set[str]:
    """The names whose values may still be read. Those in `always` may be read after a jump."""
    live = after | always
    for node in reversed(body):
        if isinstance(node, ast.If):
            if record is not None:
                record[id(node)] = live
            branches = [_live_before(x, live, always, record) for x in (node.body, node.orelse)]
            live = names_read(node.test).union(*branches)
        elif isinstance(node, ast.For | ast.While):
            is_for = isinstance(node, ast.For)
            head = names_read(node.iter if isinstance(node, ast.For) else node.test)
            targets = set(bound_names([node.target])) if isinstance(node, ast.For) else set()
            live = live | _live_before(node.orelse, live, always, record)
            live |= _live_before(node.body, set(), set(), None) - targets
            live |= set() if is_for else head
            if record is not None:
                record[id(node)] = live
                _live_before(node.body, live, live if has_jumps(node.body) else always, record)
            live = live | head
        else:
            assigned = set(bound_names([node])) if isinstance(node, ast.Assign) else set()
            live = (live - assigned) | names_read(node) | always
    return live


@dataclass
class Scope:
    """One call of a function. `depth` is that of the loops around the call."""

    function: ast.FunctionDef
    around: Surroundings
    depth: int = 0
    parent: Scope | None = None
    values: dict[str, Value] = field(default_factory=dict)
    variables: dict[str, Ref] = field(default_factory=dict)
    """The scalar of the kernel that holds each name, whenever that is a number."""
    slots: dict[str, Tensor] = field(default_factory=dict)
    """The array in which a loop carries each name from one iteration to the next."""
    indices: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        names = self._names = names_of(self.function)
        self.own, self.shared, self.assigned = names.own, names.shared, names.assigned
        self.single = names.single

    def live(self, node: ast.stmt) -> set[str]:
        """The names that are needed at the head of a loop, or after an `if`."""
        return self._names.live[id(node)]


class Names:
    """What the text of a function says about its names. It is the same in every reading."""

    def __init__(self, function: ast.FunctionDef) -> None:
        self._body, self._nodes = function.body, list(own_nodes(function.body))
        declarations = [x for x in self._nodes if isinstance(x, ast.Global | ast.Nonlocal)]
        self.shared = {name for x in declarations for name in x.names}
        times, arguments = Counter(_bound(self._nodes)), {x.arg for x in arguments_of(function)}
        self.assigned, self.rebound = set(times), set(_bound(self._nodes, augmented=False))
        self.single = {name for name, count in times.items() if count == 1} - arguments
        self.own = (self.assigned | arguments) - self.shared
        self.read = names_read(function)

    @cached_property
    def live(self) -> dict[int, set[str]]:
        nested = [x for x in self._nodes if isinstance(x, ast.FunctionDef | ast.Lambda)]
        record: dict[int, set[str]] = {}
        _live_before(self._body, set(), names_read(*nested), record)
        return record


_NAMES: WeakKeyDictionary[ast.FunctionDef, Names] = WeakKeyDictionary()


def names_of(function: ast.FunctionDef) -> Names:
    if function not in _NAMES:
        _NAMES[function] = Names(function)
    return _NAMES[function]


def statements_in(body: Iterable[ast.stmt]) -> Iterator[ast.stmt]:
    """The statements, and those in their loops and branches. It is quicker than `own_nodes`."""
    for node in body:
        yield node
        if isinstance(node, ast.For | ast.While | ast.If | ast.With):
            yield from statements_in((*node.body, *getattr(node, "orelse", ())))


def targets_in(body: Iterable[ast.stmt], augmented: bool = True) -> set[str]:
    """The names that assignments and loops bind."""
    targets: list[ast.AST] = []
    for node in statements_in(body):
        if isinstance(node, ast.Assign | ast.Delete):
            targets += node.targets
        elif isinstance(node, ast.For | ast.AnnAssign) or (
            augmented and isinstance(node, ast.AugAssign)
        ):
            targets.append(node.target)
        elif isinstance(node, ast.FunctionDef | ast.Import):
            targets.append(node)
    return set(bound_names(x for x in targets if not isinstance(x, ast.Subscript)))
