"""The libraries of the `notebook` extra."""

from __future__ import annotations

from importlib.util import find_spec

from polyana.errors import PolyanaError


class MissingExtraError(PolyanaError, ImportError):
    """A picture or a widget needs a library that is not installed."""


def require(purpose: str, *libraries: str) -> None:
    for library in libraries:
        if find_spec(library) is None:
            raise MissingExtraError(
                f"{purpose} needs {library}; install polyana's notebook extra: "
                "pip install 'polyana[notebook]'"
            )
