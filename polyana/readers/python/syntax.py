"""Walks Python's syntax trees. `ast.walk` is slow enough to be a quarter of reading a kernel."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from weakref import WeakKeyDictionary

_LEVELS: WeakKeyDictionary[ast.AST, list[list[ast.AST]]] = WeakKeyDictionary()


def children_of(nodes: Iterable[ast.AST]) -> list[ast.AST]:
    """The nodes directly inside these, without the marks for loading and storing."""
    found: list[ast.AST] = []
    for node in nodes:
        if type(node) is ast.Name or type(node) is ast.Constant:
            continue
        for field in node._fields:
            part = getattr(node, field, None)
            if type(part) is list:
                found += [x for x in part if isinstance(x, ast.AST)]
            elif field != "ctx" and isinstance(part, ast.AST):
                found.append(part)
    return found


def levels_under(root: ast.AST) -> list[list[ast.AST]]:
    """The nodes under `root`, by their depth. Those of a function are found only once."""
    if root in _LEVELS:
        return _LEVELS[root]
    levels, level = [], [root]
    while level := children_of(level):
        levels.append(level)
    if isinstance(root, ast.FunctionDef):
        _LEVELS[root] = levels
    return levels


def every_node(root: ast.AST) -> Iterator[ast.AST]:
    yield root
    for level in levels_under(root):
        yield from level
