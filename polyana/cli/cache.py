"""What `polyana analyze --cache` adds to the report and to the JSON."""

from __future__ import annotations

from collections.abc import Iterator

from polyana.analysis.locality.caches import MissingSizeError
from polyana.analysis.locality.misses import CacheMisses
from polyana.api.kernel import Kernel
from polyana.api.report import Record
from polyana.display.records import record_of
from polyana.errors import InvalidArgumentError, LimitError, UnsupportedError


def _levels(kernel: Kernel, caches: str, line_bytes: int) -> tuple[tuple[CacheMisses, ...], str]:
    """The prediction, or why there is none. A refusal must not lose the rest of the report."""
    try:
        return kernel.traffic(None if caches == "machine" else caches, line_bytes), ""
    except (UnsupportedError, LimitError) as error:
        return (), str(error)
    except MissingSizeError as error:
        options = " ".join(f"--param {name}=1000" for name in error.names)
        raise InvalidArgumentError(
            f"--cache needs the sizes of {kernel.name}: add {options}"
        ) from None


def add_misses(record: Record, kernel: Kernel, caches: str, line_bytes: int) -> Record:
    levels, refusal = _levels(kernel, caches, line_bytes)
    reason = {"caches_reason": refusal} if refusal else {}
    return {**record, "caches": list(map(record_of, levels)), **reason}


def miss_lines(kernel: Kernel, caches: str, line_bytes: int) -> Iterator[str]:
    levels, refusal = _levels(kernel, caches, line_bytes)
    yield f"misses of fully associative LRU caches with lines of {line_bytes} bytes:"
    yield from [f"  unknown; {refusal}"] * bool(refusal)
    for level in levels:
        arrays = ", ".join(f"{name} {int(count):,}" for name, count in level.by_array.items())
        yield f"  {level}"
        yield f"    by array: {arrays}"
        yield f"    {int(level.traffic):,} bytes, at {float(level.intensity):.3g} flops a byte"
