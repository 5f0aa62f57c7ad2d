"""The libraries of the `notebook` extra."""

from functools import partial

from polyana.extras import MissingExtraError, require_extra

__all__ = ["MissingExtraError", "require"]

require = partial(require_extra, "notebook")
