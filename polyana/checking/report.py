"""What a cross-check compared, and where the answers differ."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import Literal, NamedTuple

from polyana.errors import LimitError, UnsupportedError
from polyana.viewable import Viewable

ISL, ENUMERATION = "isl", "enumeration"


@dataclass(frozen=True, repr=False)
class Comparison:
    """One of our answers against one judge: "isl" or "enumeration".

    `cases` counts the points or values compared. Where they differ, `ours` and `theirs` say how,
    at `point`. A comparison is skipped when a limit or the judge's language rules it out, and
    `note` then gives the reason.
    """

    answer: str
    judge: str
    status: Literal["agree", "differ", "skipped"]
    cases: int = 0
    note: str = ""
    ours: str = ""
    theirs: str = ""
    _point: tuple[tuple[str, int], ...] | None = None

    @property
    def point(self) -> dict[str, int] | None:
        """The values at which the two differ; None if they do not."""
        return None if self._point is None else dict(self._point)

    def __repr__(self) -> str:
        return f"<{self.answer}: {self._verdict()}>"

    def _verdict(self) -> str:
        if self.status == "skipped":
            return f"not compared with {self.judge} ({self.note})"
        if self.status == "agree":
            cases = f"{self.cases} case{'s' * (self.cases != 1)}"
            details = filter(None, [cases if self.judge == ENUMERATION else "", self.note])
            return f"agrees with {self.judge} ({', '.join(details)})".removesuffix(" ()")
        values = ", ".join(f"{name}={value}" for name, value in self._point or ())
        place = f" at {values}" if values else ""
        return f"DIFFERS{place}: ours is {self.ours}, and {self.judge} gives {self.theirs}"


@dataclass(frozen=True, repr=False)
class CrosscheckReport(Viewable):
    """True when something was compared and nothing differs."""

    subject: str
    comparisons: tuple[Comparison, ...]

    @property
    def disagreements(self) -> tuple[Comparison, ...]:
        return tuple(c for c in self.comparisons if c.status == "differ")

    @property
    def unchecked(self) -> tuple[str, ...]:
        """The answers that no judge could be asked about."""
        judged = {c.answer for c in self.comparisons if c.status != "skipped"}
        return tuple(dict.fromkeys(c.answer for c in self.comparisons if c.answer not in judged))

    def __bool__(self) -> bool:
        return not self.disagreements and any(c.status == "agree" for c in self.comparisons)

    def __repr__(self) -> str:
        made = sum(c.status != "skipped" for c in self.comparisons)
        if self.disagreements:
            verdict = f"{len(self.disagreements)} of {made} comparisons DIFFER"
        else:
            verdict = f"all {made} comparisons agree" if made else "nothing could be compared"
        if self.unchecked:
            verdict += f"; answers not checked: {len(self.unchecked)}"
        groups = groupby(self.comparisons, key=lambda comparison: comparison.answer)
        lines = (f"  {answer}: {_summary(list(group))}" for answer, group in groups)
        return "\n".join([f"{self.subject}: {verdict}", *lines])


def _summary(comparisons: list[Comparison]) -> str:
    text = "; ".join(comparison._verdict() for comparison in comparisons)
    judges = {c.judge for c in comparisons if c.status != "skipped"}
    alone = judges == {ENUMERATION}
    return text.replace("agrees with enumeration", "agrees, by enumeration only") if alone else text


class Outcome(NamedTuple):
    """Our answer and the judge's at a point, and whether they are consistent."""

    point: Mapping[str, int]
    ours: object
    theirs: object
    agrees: bool


Outcomes = Iterator[Outcome]


def equal(point: Mapping[str, int], ours: object, theirs: object) -> Outcome:
    return Outcome(point, ours, theirs, ours == theirs)


def compare(answer: str, judge: str, cases: Iterable[Outcome], note: str = "") -> Comparison:
    """Run the cases, which are made as they are needed, up to the first that differs."""
    count = 0
    try:
        for count, (point, ours, theirs, agrees) in enumerate(cases, 1):
            if not agrees:
                place = tuple(point.items())
                return Comparison(answer, judge, "differ", count, "", f"{ours}", f"{theirs}", place)
    except (LimitError, UnsupportedError) as refusal:
        return Comparison(answer, judge, "skipped", note=str(refusal))
    if not count:
        return Comparison(answer, judge, "skipped", note="it met no case to compare")
    return Comparison(answer, judge, "agree", count, note)
