"""Libraries that only an extra of the package installs."""

from __future__ import annotations

from importlib.util import find_spec

from polyana.errors import PolyanaError


class MissingExtraError(PolyanaError, ImportError):
    """A picture, a widget or tuning needs a library that is not installed."""


def require_extra(extra: str, purpose: str, *libraries: str) -> None:
    for library in libraries:
        if find_spec(library) is None:
            raise MissingExtraError(
                f"{purpose} needs {library}; install polyana's {extra} extra: "
                f"pip install 'polyana[{extra}]'"
            )
