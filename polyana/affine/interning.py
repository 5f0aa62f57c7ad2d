"""Immutable nodes of which equal ones are the same object."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Iterable
from threading import RLock
from typing import Any, ClassVar, Self, cast
from weakref import ref


class _Entry(ref[Any]):
    __slots__ = ("key",)
    key: object


# `WeakValueDictionary` takes three times as long, and calls Python whenever a node dies, where a
# Ctrl-C would be lost. Here the entry of a dead node is only listed, and goes when a node is made.
_interned: dict[object, _Entry] = {}
_dead: list[_Entry] = []
_recent: deque[object] = deque(maxlen=2048)
"""Keeps new nodes alive a while: algorithms make the same short-lived ones again and again."""
lookup = _interned.get
ABSENT = type(None)
"""`lookup(key, ABSENT)()` is the node with a key, or None, and needs no call to Python."""
_set = object.__setattr__
_interning = RLock()
if hasattr(os, "register_at_fork"):  # isl's worker must not inherit it locked by another thread
    os.register_at_fork(
        before=_interning.acquire,
        after_in_parent=_interning.release,
        after_in_child=_interning._at_fork_reinit,  # type: ignore[attr-defined]
    )


class Interned:
    """A node has the fields `__match_args__`, and `_TRAITS` that are worked out from them once."""

    __slots__ = ("__weakref__",)
    __match_args__: ClassVar[tuple[str, ...]] = ()
    _TRAITS: ClassVar[tuple[str, ...]] = ()

    @classmethod
    def _intern(cls, key: object, *fields: Any) -> Self:
        node: Self | None = lookup(key, ABSENT)()
        if node is not None:
            return node
        node = cls._made(fields + cls._traits(*fields))
        entry = _Entry(node, _dead.append)
        entry.key = key
        with _interning:
            while _dead:
                dead = _dead.pop()
                if _interned.get(dead.key) is dead:
                    del _interned[dead.key]
            if (other := _interned.setdefault(key, entry)) is not entry:
                if (rival := other()) is not None:  # another thread was quicker
                    return cast(Self, rival)
                _interned[key] = entry
        _recent.append(node)
        return node

    @classmethod
    def _made(cls, values: tuple[Any, ...]) -> Self:
        """A node with these fields and traits, which is not interned."""
        node = object.__new__(cls)
        for name, value in zip(cls.__match_args__ + cls._TRAITS, values):
            _set(node, name, value)
        return node

    @classmethod
    def _traits(cls, *fields: Any) -> tuple[Any, ...]:
        raise NotImplementedError

    def __setattr__(self, name: str, value: object = None) -> None:
        raise AttributeError("expressions are immutable")

    __delattr__ = __setattr__


Table = list[tuple[Any, bool, list[int]]]
"""Per node: its class, whether its fields are numbers of earlier rows, and the fields."""


def to_table(operands_first: Iterable[Interned]) -> Table:
    """The nodes as flat rows, because pickle recurses once per level of nesting."""
    rows: dict[Interned, int] = {}
    table: Table = []
    for node in operands_first:
        fields = [getattr(node, name) for name in node.__match_args__]
        nested = isinstance(fields[0], Interned)
        table.append((type(node), nested, [rows[x] for x in fields] if nested else fields))
        rows[node] = len(rows)
    return table


def from_table(table: Table) -> Interned:
    nodes: list[Interned] = []
    for kind, nested, fields in table:
        nodes.append(kind(*([nodes[i] for i in fields] if nested else fields)))
    return nodes[-1]
