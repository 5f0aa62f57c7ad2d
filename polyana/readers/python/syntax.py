"""Walks Python's syntax trees. `ast.walk` is slow enough to be a quarter of reading a kernel."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary


def children_of(nodes: Iterable[Any]) -> list[ast.AST]:
    """The nodes directly inside these, without operators and the marks for loading and storing."""
    found: list[ast.AST] = []
    for node in nodes:
        kind = type(node)
        if kind is ast.Name or kind is ast.Constant:
            continue
        if kind is ast.BinOp:
            found += node.left, node.right
        elif kind is ast.Subscript:
            found += node.value, node.slice
        elif kind is ast.Tuple:
            found += node.elts
        elif kind is ast.Call:
            found += node.func, *node.args, *node.keywords
        elif kind is ast.For:
            found += node.target, node.iter, *node.body, *node.orelse
        else:
            for field in node._fields:
                part = getattr(node, field, None)
                if type(part) is list:
                    found += [x for x in part if isinstance(x, ast.AST)]
                elif field not in ("ctx", "op") and isinstance(part, ast.AST):
                    found.append(part)
    return found


def levels_under(root: ast.AST) -> Iterator[list[ast.AST]]:
    """The nodes under `root`, by their depth."""
    level = [root]
    while level := children_of(level):
        yield level


class _Contents(NamedTuple):
    by_kind: dict[type, list[Any]]
    depth: int


_CONTENTS: WeakKeyDictionary[ast.AST, _Contents] = WeakKeyDictionary()


def _contents(root: ast.AST) -> _Contents:
    """Those of a function are found only once."""
    is_function = type(root) is ast.FunctionDef
    if is_function and root in _CONTENTS:
        return _CONTENTS[root]
    by_kind, depth = defaultdict(list), 0
    for level in levels_under(root):
        depth += 1
        for node in level:
            by_kind[type(node)].append(node)
    if is_function:
        _CONTENTS[root] = _Contents(by_kind, depth)
    return _Contents(by_kind, depth)


def nodes_of(root: ast.AST, *kinds: type) -> list[Any]:
    """The nodes of these kinds in a tree, its root included."""
    found, by_kind = [root] if isinstance(root, kinds) else [], _contents(root).by_kind
    for kind in kinds:
        found += by_kind.get(kind, ())
    return found


def depth_of(root: ast.AST) -> int:
    return _contents(root).depth
