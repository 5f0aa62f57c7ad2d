"""`crosscheck`: ask for the same answers in independent ways, and compare them."""

from __future__ import annotations

from polyana.api.kernel import Kernel
from polyana.arguments import positive
from polyana.budget import check_limit
from polyana.checking.report import CrosscheckReport
from polyana.isl.convert import from_isl, is_isl_object


def crosscheck(x: object, points: int = 200) -> CrosscheckReport:
    """Compare polyana's answers about `x` with isl's, and with enumeration at small sizes.

    Args:
        x: An expression, map, integer set, constraint system, union, box, islpy set or kernel.
        points: About how many points to enumerate. A kernel is traced for 100 times as many steps.

    Raises:
        InvalidArgumentError: `x` is none of these, or `points` is not positive.
        LimitError: That many points would pass the limit `trace_steps`.

    Examples:
        >>> import polyana as pa
        >>> bool(pa.crosscheck(pa.parse_expr("d0 - (d0 floordiv 4) * 4")))
        True
    """
    from polyana.checking.kernels import check_kernel
    from polyana.checking.runs import STEPS_PER_POINT
    from polyana.checking.values import check_value

    points = positive(points, "points")
    check_limit("trace_steps", points * STEPS_PER_POINT, f"the work for {points:,} points")
    if is_isl_object(x):
        x = from_isl(x)
    return check_kernel(x, x._model, points) if isinstance(x, Kernel) else check_value(x, points)
