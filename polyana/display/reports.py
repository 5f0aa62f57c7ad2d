"""What a cross-check or a verification found, as HTML."""

from __future__ import annotations

from polyana.checking.report import Comparison, CrosscheckReport
from polyana.display import html
from polyana.display.html import Html
from polyana.runtime.report import Verification


def crosscheck_html(report: CrosscheckReport) -> Html:
    """A row for each answer and a column for each judge. Answers that differ come first."""
    judges = sorted({c.judge for c in report.comparisons})
    answers: dict[str, list[Comparison]] = {c.answer: [] for c in report.disagreements}
    for comparison in report.comparisons:
        answers.setdefault(comparison.answer, []).append(comparison)
    rows = [
        [answer, *(html.join([_outcome(c) for c in found if c.judge == x], "<br>") for x in judges)]
        for answer, found in list(answers.items())[: html.MOST_ROWS]
    ]
    status = "agree" if report else "differ" if report.disagreements else "inconclusive"
    summary = html.line(html.badge(status), " ", repr(report).partition("\n")[0])
    return html.join([summary, html.table(["answer", *judges], rows, len(answers) - len(rows))])


def _outcome(comparison: Comparison) -> Html:
    if comparison.status == "differ":
        return html.join([html.badge("differ"), html.shortened(comparison._verdict())], " ")
    if comparison.status == "skipped":
        return html.muted(html.shortened(f"not compared: {comparison.note}"))
    return html.join([comparison._verdict().replace(f" with {comparison.judge}", "", 1)])


def verification_html(report: Verification) -> Html:
    return html.line(html.badge(report.status), repr(report).removeprefix(report.status))
