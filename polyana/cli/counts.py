"""What `polyana analyze --counts` adds to the report and to the JSON."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from polyana.analysis.counts.bounds import OutOfBounds
from polyana.api.formulas import leading_term
from polyana.api.kernel import Kernel
from polyana.api.report import Record
from polyana.errors import LimitError, UnsupportedError

_LABELS = {"UpperBound": "upper bound", "LowerBound": "lower bound", "Estimate": "estimate"}


class _Answer(NamedTuple):
    """A formula, or why there is none. One refusal must not lose a kernel's other counts."""

    formula: Any = None
    refusal: str = ""

    @staticmethod
    def to(question: Callable[[], Any]) -> _Answer:
        try:
            return _Answer(question())
        except (UnsupportedError, LimitError) as error:
            return _Answer(refusal=str(error))

    @property
    def status(self) -> str:
        return "refused" if self.refusal else _LABELS.get(type(self.formula).__name__, "exact")

    def __str__(self) -> str:
        return {
            "refused": lambda: f"unknown; {self.refusal}",
            "upper bound": lambda: f"at most {self.formula.bound} (upper bound)",
            "lower bound": lambda: f"at least {self.formula.bound} (lower bound)",
            "estimate": lambda: f"about {self.formula.bound} (estimate from two upper bounds)",
        }.get(self.status, lambda: str(self.formula))()


def _questions(kernel: Kernel, array: str | None) -> dict[str, Callable[[], Any]]:
    return {
        "footprint": partial(kernel.footprint, array),
        "read": partial(kernel.footprint, array, "read"),
        "written": partial(kernel.footprint, array, "written"),
        "live_in": partial(kernel.live_in, array),
        "live_out": partial(kernel.live_out, array),
    }


def add_counts(record: Record, kernel: Kernel) -> Record:
    """Add the counts to a kernel's JSON record, and return it."""

    def put(target: Record, key: str, question: Callable[[], Any]) -> None:
        answer = _Answer.to(question)
        target[key] = None if answer.refusal else str(answer.formula)
        target[f"{key}_status"] = answer.status
        if answer.refusal:
            target[f"{key}_reason"] = answer.refusal

    parts = [*kernel.statements, *kernel.dependences()]
    for target, part in zip(record["statements"] + record["dependences"], parts):
        put(target, "count", partial(getattr, part, "count"))
    put(record, "flops", kernel.flops)
    put(record, "footprint", kernel.footprint)
    put(record, "intensity", kernel.intensity)
    record["arrays"] = []
    for array in kernel._arrays(None):
        record["arrays"].append(target := {"name": array})
        for key, question in _questions(kernel, array).items():
            put(target, key, question)
    record["out_of_bounds"] = [_fault_record(fault) for fault in kernel.out_of_bounds()]
    record["unknown_extents"] = list(map(list, kernel.unknown_extents))
    return record


def _fault_record(fault: OutOfBounds) -> Record:
    witness, instance = fault.witness, fault.witness.instance
    return {
        **{key: getattr(fault, key) for key in ("statement", "line", "array", "text", "is_write")},
        "sides": list(map(list, fault.sides)),
        "condition": str(fault.condition),
        "exact": fault.exact,
        "witness": {
            "parameters": witness.parameters,
            "indices": dict(zip(instance.index_names, instance.indices)),
            "cell": list(witness.cell),
        },
    }


def count_lines(kernel: Kernel) -> Iterator[str]:
    """The counts as lines of the report."""
    yield "instances:"
    for s in kernel.statements:
        yield f"  {s.name} on line {s.line}: {_Answer.to(partial(getattr, s, 'count'))}"
    flops = _Answer.to(kernel.flops)
    yield f"flops: {flops}"
    if kernel.parameters and not flops.refusal:
        yield f"  leading term: {_Answer.to(lambda: leading_term(flops.formula))}"
    yield "footprint in cells:"
    for array in kernel._arrays(None):
        answers = {key: _Answer.to(ask) for key, ask in _questions(kernel, array).items()}
        whole = answers.pop("footprint")
        yield f"  {array}: {whole}"
        if not whole.refusal:
            parts = ((key.replace("_", "-"), answer) for key, answer in answers.items())
            # Two counts with the same bound need not be equal.
            same = whole if whole.status == "exact" else None
            yield "    " + "; ".join(f"{key} {'all' if x == same else x}" for key, x in parts)
    intensity = _Answer.to(lambda: leading_term(kernel.intensity()))
    yield f"flops per byte{' at large sizes' if kernel.parameters else ''}: {intensity}"
    faults = kernel.out_of_bounds()
    yield "out of bounds:" if faults else "out of bounds: none found"
    yield from (f"  {fault}" for fault in faults)
    if unknown := dict.fromkeys(array for array, _ in kernel.unknown_extents):
        yield f"  upper ends not checked, since the source gives no extent: {', '.join(unknown)}"
