"""The rows of tables: as records of plain data, and as words for people."""

from __future__ import annotations

from collections.abc import Sequence
from math import isfinite
from typing import Any

from polyana.analysis.describe import distance_text, region_text
from polyana.analysis.formulas import as_text, trip_formula
from polyana.analysis.locality.misses import CacheMisses
from polyana.api.accesses import Access, Dependence
from polyana.api.distances import ScheduledDependence
from polyana.api.search import Trial
from polyana.api.verdict import Verdict
from polyana.api.views import Loop, Statement
from polyana.display.html import MOST_ROWS, more, shortened

Record = dict[str, Any]


def record_of(item: object) -> Record:
    match item:
        case Loop():
            formula = trip_formula(item._kernel._model, item._model)
            return {
                **_attributes(item, "name", "line", "depth"),
                "trip_count": formula and as_text(formula),
                **_attributes(item, "constant_trip_count", "trip_count_divisor", "exact"),
                "parallel": item.parallel,
                "reductions": tuple(reduction.array for reduction in item.reductions),
                "mark": mark_of(item),
            }
        case Statement():
            return {
                **_attributes(item, "name", "line", "text"),
                "loops": tuple(loop.name for loop in item.loops),
                "domain": region_text(item._model.region, item._model.scope),
                "exact": item.exact,
            }
        case Access():
            return _attributes(item, "statement", "line", "array", "text", "is_write", "exact")
        case Dependence() | ScheduledDependence():
            names = (
                item.loops
                if isinstance(item, ScheduledDependence)
                else [x.node.name for x in item._model.loops]
            )
            return {
                **_attributes(item, "kind", "array"),
                **_end("source", item.source),
                **_end("sink", item.sink),
                "loop": item.depth and names[item.depth - 1],
                **_attributes(item, "depth", "distance", "direction", "exact"),
            }
        case CacheMisses():
            flops = float(item.intensity)
            counts = ("accesses", "misses", "compulsory", "capacity", "traffic")
            return {
                **_attributes(item, "cache_bytes", "line_bytes", "ways", "exact", "error", "notes"),
                **{name: int(getattr(item, name)) for name in counts},
                "intensity": flops if isfinite(flops) else None,
                "by_array": {name: int(count) for name, count in item.by_array.items()},
                "by_statement": {name: int(count) for name, count in item.by_statement.items()},
            }
        case Trial():
            steps = ".".join(map(repr, item.schedule.steps))
            record = {"steps": steps, "status": item.verdict.status, "score": item.score}
            return record if item.error is None else {**record, "error": repr(item.error)}
    return {"value": item}  # something that a user has added to a list


def _attributes(item: object, *names: str) -> Record:
    return {name: getattr(item, name) for name in names}


def _end(role: str, access: Access) -> Record:
    return {role: access.statement, f"{role}_access": access.text, f"{role}_line": access.line}


def mark_of(loop: Loop) -> str:
    """A loop is a reduction when nothing but its reductions keeps it from being parallel."""
    if loop.parallel:
        return "parallel"
    if loop.reductions:
        kernel: Any = loop._kernel
        if kernel.schedule().parallelize(loop.name, reductions=True).check():
            return "reduction"
    return "serial" if any(d.exact for d in loop.carried) else "may be serial"


def assuming(verdict: Verdict) -> str:
    return f"assuming {' and '.join(verdict.assumptions)}"


def trips_of(loop: Loop) -> str:
    formula = trip_formula(loop._kernel._model, loop._model)
    return "data-dependent" if formula is None else as_text(formula)


def row_of(item: object) -> dict[str, str]:
    """The columns that people read."""
    match item:
        case Loop():
            row: Record = {"loop": item.name, "line": item.line, "depth": item.depth}
            row |= {"trip count": trips_of(item), "divisor": item.trip_count_divisor}
            row |= {"mark": mark_of(item)}
        case Dependence() | ScheduledDependence():
            row = {
                "kind": item.kind if item.exact else f"possible {item.kind}",
                "source": f"{item.source.statement} {item.source.text}",
                "sink": f"{item.sink.statement} {item.sink.text}",
                "carried by": record_of(item)["loop"],
                "distance": distance_text(item.distance),
                "direction": f"({', '.join(item.direction)})",
            }
        case Trial():
            row = record_of(item)
            row["score"] = row.pop("error", item.score)
        case CacheMisses():
            about = "" if item.exact else "about "
            row = {"cache": str(item._cache), "accesses": f"{int(item.accesses):,}"}
            for name in ("misses", "compulsory", "traffic"):
                row[name] = f"{about}{int(getattr(item, name)):,}"
            row["flops a byte"] = f"{about}{float(item.intensity):.3g}"
        case _:
            row = record_of(item)
    return {column: _words(value) for column, value in row.items()}


def _words(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, tuple):
        return ", ".join(map(str, value))
    return "" if value is None else shortened(str(value))


def text_table(items: Sequence[object]) -> str:
    rows = [row_of(item) for item in items[:MOST_ROWS]]
    if not rows:
        return "(none)"
    lines = [list(rows[0]), *(list(row.values()) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines)]
    texts = ["  ".join(map(str.ljust, line, widths)).rstrip() for line in lines]
    return "\n".join(filter(None, [*texts, more(len(items) - len(rows), "row")]))
