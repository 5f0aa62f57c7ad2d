"""Lists and tuples that also show as tables, and give their rows as records."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

from polyana.viewable import Viewable, view

T = TypeVar("T")


class Table(Viewable):
    """Adds no state, so a table is as cheap to make as the sequence that it is."""

    __slots__ = ()

    if not TYPE_CHECKING:  # which sees the overloads of list and tuple

        def __getitem__(self, key):
            found = super().__getitem__(key)
            return type(self)(found) if isinstance(key, slice) else found

    def records(self: Any) -> list[dict[str, Any]]:
        """A flat dict of plain data for each item, as `pandas.DataFrame` takes them."""
        return [view("as_record", item) for item in self]

    def __str__(self: Any) -> str:
        return str(view("as_table", list(self)))

    def _repr_pretty_(self, printer: Any, cycle: bool) -> None:
        # IPython has a printer of its own for lists and tuples, which wins over the bundle.
        printer.text(view("as_text", self))


class ListTable(Table, list[T]):
    __slots__ = ()


class TupleTable(Table, tuple[T, ...]):
    __slots__ = ()
