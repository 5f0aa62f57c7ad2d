"""islpy, loaded on first use, so that whatever does not need it works without it.

Modules of this package import `isl` from here, and touch it inside functions only.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, cast

from polyana.errors import UnsupportedError

__all__ = ["CONSTANT", "DIV", "IN", "OUT", "PARAM", "SET", "isl"]


class _OnFirstUse:
    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # doctest and the like inspect every global
            raise AttributeError(name)
        try:
            import islpy
        except ImportError as error:
            raise UnsupportedError(
                f"this question needs islpy, which cannot be imported ({error}); "
                "install it with `pip install islpy`"
            ) from error
        member = vars(self)[name] = getattr(islpy, name)
        return member


if TYPE_CHECKING:
    import islpy as isl
else:
    isl = _OnFirstUse()

# The values of isl's `enum isl_dim_type`, which islpy accepts in place of its members.
CONSTANT, PARAM, IN, OUT, DIV = cast("list[isl.dim_type]", [0, 1, 2, 3, 4])
SET = OUT
