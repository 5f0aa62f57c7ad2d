"""Parses Python, and walks its syntax trees in a fraction of the time that `ast.walk` takes."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple, cast
from weakref import WeakKeyDictionary

from polyana.errors import Location, SourceError

_LONG, _PIECE = 500_000, 50_000  # characters


def parse(text: str, file: str) -> ast.Module:
    try:
        return _in_pieces(text, file) or ast.parse(text, file)
    except SyntaxError as error:
        line = error.lineno or 0
        quoted = "".join(text.split("\n")[line - 1 : line])
        location = Location(file, line, max(error.offset or 0, 0))
        raise SourceError(f"a syntax error: {error.msg}", location, text=quoted) from None
    except ValueError as error:
        raise SourceError(f"this is not Python source: {error}", Location(file)) from None
    except MemoryError:  # how the parser reports that its own stack is full
        raise RecursionError from None


def _in_pieces(text: str, file: str) -> ast.Module | None:
    """`ast.parse` of a long text, cut between the nests of its functions; None if that fails.

    While it works, Python's parser holds as much memory again as the tree that it gives.
    """
    if len(text) < _LONG:
        return None
    indent = min(re.findall(r"\n([ \t]+)for ", text), key=len, default="")
    module, start, head, skipped = ast.Module([], []), 0, "", 0
    while start < len(text):
        stop = text.find(f"\n{indent}for ", start + _PIECE) + 1 or len(text)
        # A loop in place of the rest shows that the cut is where the function can go on.
        probe = f"{indent}for _ in (): pass" if stop < len(text) else ""
        try:
            piece = ast.parse(head + text[start:stop] + probe, file)
        except SyntaxError:
            return None
        _move_down(piece, skipped)
        if head:
            function, rest = cast(list[ast.FunctionDef], (module.body[-1], piece.body.pop(0)))
            function.body += rest.body
            function.end_lineno, function.end_col_offset = rest.end_lineno, rest.end_col_offset
        module.body += piece.body
        if probe:
            if not indent or not isinstance(last := module.body[-1], ast.FunctionDef):
                return None
            loop = last.body.pop()
            if not isinstance(loop, ast.For) or loop.col_offset != len(indent):
                return None
            skipped = loop.lineno - 2  # the next piece has that line as its second
        start, head = stop, "def _():\n"
    return module


def _move_down(root: ast.AST, lines: int) -> None:
    """`ast.increment_lineno`, with one object for each number: a sixth of the tree's memory."""
    moved = cache(lambda line: line + lines)
    nodes: list[Any] = [x for level in levels_under(root) for x in level if hasattr(x, "lineno")]
    for node in nodes:
        node.lineno, node.end_lineno = moved(node.lineno), moved(node.end_lineno)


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
    """The nodes of a tree by kind, and its depth. A function's are found only once."""
    is_function = type(root) is ast.FunctionDef
    if is_function and root in _CONTENTS:
        return _CONTENTS[root]
    by_kind, depth = defaultdict(list), 0
    for level in levels_under(root):
        depth += 1
        for node in level:
            by_kind[type(node.ctx if type(node) is ast.Name else node)].append(node)
    if is_function:
        _CONTENTS[root] = _Contents(by_kind, depth)
    return _Contents(by_kind, depth)


def nodes_of(root: ast.AST, *kinds: type) -> list[Any]:
    """The nodes of these kinds in a tree, its root included.

    The kind of a name is what is done with it: `ast.Load`, `ast.Store` or `ast.Del`.
    """
    is_wanted = type(root.ctx if type(root) is ast.Name else root) in kinds
    found, by_kind = [root] if is_wanted else [], _contents(root).by_kind
    for kind in kinds:
        found += by_kind.get(kind, ())
    return found


def depth_of(root: ast.AST) -> int:
    return _contents(root).depth
