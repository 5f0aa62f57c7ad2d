"""Immutable nodes of which equal ones are the same object."""

from __future__ import annotations

import os
from collections.abc import Iterable
from threading import RLock
from typing import Any, ClassVar, Self, cast
from weakref import WeakValueDictionary

_interned: WeakValueDictionary[object, Any] = WeakValueDictionary()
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
        node: Self | None = _interned.get(key)
        if node is None:
            node = object.__new__(cls)
            for name, value in zip(cls.__match_args__ + cls._TRAITS, fields + cls._traits(*fields)):
                object.__setattr__(node, name, value)
            with _interning:
                return cast(Self, _interned.setdefault(key, node))
        return node

    @classmethod
    def _traits(cls, *fields: Any) -> tuple[Any, ...]:
        raise NotImplementedError

    def __setattr__(self, name: str, value: object = None) -> None:
        raise AttributeError("affine expressions are immutable")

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
