"""The names of one function: which it binds, what each stands for, and where each is needed."""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from polyana.ir.expressions import Ref
from polyana.readers.python.inputs import arguments_of
from polyana.readers.python.surroundings import Surroundings
from polyana.readers.python.syntax import children_of, nodes_of
from polyana.readers.python.values import Tensor, Value

_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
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
    for node in nodes:
        if isinstance(node, ast.Name):
            if type(node.ctx) is not ast.Load and id(node) not in updated:
                yield node.id
        elif isinstance(node, ast.alias):
            yield node.asname or node.name.partition(".")[0]
        elif isinstance(node, _DEFINITIONS):
            yield node.name


def names_read(*nodes: ast.AST) -> set[str]:
    read = {x.id for node in nodes for x in nodes_of(node, ast.Load)}
    updated = [x.target for node in nodes for x in nodes_of(node, ast.AugAssign)]
    return read | {x.id for x in updated if isinstance(x, ast.Name)}


def function_of(node: ast.Lambda | None) -> ast.FunctionDef:
    """A lambda as a definition; with none, a function that does nothing."""
    (function,) = ast.parse("def anonymous(): pass").body
    assert isinstance(function, ast.FunctionDef)
    if node:
        function.args, function.body = node.args, [ast.copy_location(ast.Return(node.body), node)]
    return ast.copy_location(function, node) if node else function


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
        self._body, self._nodes = function.body, _binding_nodes(function)
        declarations = [x for x in self._nodes if isinstance(x, ast.Global | ast.Nonlocal)]
        self.shared = {name for x in declarations for name in x.names}
        times, arguments = Counter(_bound(self._nodes)), {x.arg for x in arguments_of(function)}
        self.assigned, self.rebound = set(times), set(_bound(self._nodes, augmented=False))
        self.single = {name for name, count in times.items() if count == 1} - arguments
        self.own = (self.assigned | arguments) - self.shared
        self.read = names_read(function)
        self.loops = [x for x in self._nodes if isinstance(x, ast.For)]

    @cached_property
    def live(self) -> dict[int, set[str]]:
        nested = [x for x in self._nodes if isinstance(x, ast.FunctionDef | ast.Lambda)]
        record: dict[int, set[str]] = {}
        _live_before(self._body, set(), names_read(*nested), record)
        return record


def _binding_nodes(function: ast.FunctionDef) -> list[ast.AST]:
    """Of the function's `own_nodes`, at least those that bear on its names."""
    if len(nodes_of(function, ast.NamedExpr, *_DEFINITIONS, *_OTHER_SCOPES)) > 1:
        return list(own_nodes(function.body))
    statements = ast.For, ast.AugAssign, ast.Global, ast.Nonlocal
    return nodes_of(function, ast.Store, ast.Del, ast.alias, *statements)


_NAMES: WeakKeyDictionary[ast.FunctionDef, Names] = WeakKeyDictionary()


def names_of(function: ast.FunctionDef) -> Names:
    if function not in _NAMES:
        _NAMES[function] = Names(function)
    return _NAMES[function]


class Effects(NamedTuple):
    """What a statement does to names and control, with those in its loops and branches."""

    targets: frozenset[str] = frozenset()
    """The names that assignments and loops bind."""
    rebound: frozenset[str] = frozenset()
    """The same without `x += y`, which leaves an array where it is."""
    indices: frozenset[str] = frozenset()
    only_ranges: bool = True
    """Whether each `for` is over a `range`."""
    jumps: bool = False

    @property
    def assigns_only_indices(self) -> bool:
        """An index is a number, so such a loop carries no array from one iteration to the next."""
        return self.only_ranges and self.targets <= self.indices


_NO_EFFECTS = Effects()


def effects_of(node: ast.stmt) -> Effects:
    """The effects of a statement, which are worked out once and kept in its node."""
    effects: Effects | None = getattr(node, "effects", None)
    return effects or vars(node).setdefault("effects", _effects(node))


def has_jumps(body: Iterable[ast.stmt]) -> bool:
    return any(effects_of(node).jumps for node in body)


def _effects(node: ast.stmt) -> Effects:
    own = _own_effects(node)
    if not isinstance(node, (ast.For, ast.While, ast.If, ast.With)):
        return own
    for part in map(effects_of, (*node.body, *getattr(node, "orelse", ()))):
        own = own if part is _NO_EFFECTS else _joined(own, part)
    return own


def _own_effects(node: ast.stmt) -> Effects:
    if isinstance(node, ast.For):
        is_range = isinstance(node.iter, ast.Call) and getattr(node.iter.func, "id", "") == "range"
        if isinstance(node.target, ast.Name):
            return _of_index(node.target.id, is_range)
        names = frozenset(bound_names([node.target]))
        return Effects(names, names, only_ranges=is_range)
    if isinstance(node, (ast.Break, ast.Continue, ast.Return)):
        return Effects(jumps=True)
    targets: list[ast.AST] = []
    if isinstance(node, (ast.Assign, ast.Delete)):
        targets += node.targets
    elif isinstance(node, (ast.AnnAssign, ast.AugAssign)):
        targets.append(node.target)
    elif isinstance(node, (ast.FunctionDef, ast.Import)):
        targets.append(node)
    if not (targets := [x for x in targets if not isinstance(x, ast.Subscript)]):
        return _NO_EFFECTS
    names = frozenset(bound_names(targets))
    return Effects(names, frozenset() if isinstance(node, ast.AugAssign) else names)


# These are cached so that the many loops of a long function share their records.
@lru_cache(maxsize=256)
def _of_index(name: str, is_range: bool) -> Effects:
    names = frozenset([name])
    return Effects(names, names, names, is_range)


@lru_cache(maxsize=256)
def _joined(a: Effects, b: Effects) -> Effects:
    names = a.targets | b.targets, a.rebound | b.rebound, a.indices | b.indices
    return Effects(*names, a.only_ranges and b.only_ranges, a.jumps or b.jumps)
