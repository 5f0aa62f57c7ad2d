"""Highlighted listings of C, Python and MLIR, with a note beside any line."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from polyana.display import html
from polyana.display.html import Html, tag

MOST_LINES = 120
_MOST_CODE = 100_000  # characters

_TYPES = "void|char|short|int|long|float|double|unsigned|const|static|restrict|size_t|_Bool"
_GRAMMARS = {
    "c": (r"//.*|/\*(?s:.*?)(?:\*/|\Z)", rf"#[ \t]*\w+|\b(?:for|if|else|while|return|{_TYPES})\b"),
    "python": (r"#.*", r"\b(?:def|for|in|if|elif|else|while|return|and|or|not|import|as|pass)\b"),
    "mlir": (r"//.*", r"(?<![%@\w])(?:[a-z]+\.[a-z_.]+|to|step|else|return|iter_args|min|max)\b"),
}
_COLOURS = {"comment": html.GREY, "keyword": html.BLUE, "text": html.ORANGE, "number": html.GREEN}
_TEXT, _NUMBER = r'"(?:[^"\\\n]|\\.)*"', r"(?<![\w%.])\d+\.?\d*(?:[eE][-+]?\d+)?"


class Line(NamedTuple):
    """`number` is 0 for a line that the user did not write."""

    number: int
    code: Html
    note: Html


def highlighted(text: str, language: str) -> list[Html]:
    """A piece of markup for each line of the text."""
    comment, keyword = _GRAMMARS[language]
    kinds = {"comment": comment, "text": _TEXT, "keyword": keyword, "number": _NUMBER}
    pattern = "|".join(f"(?P<{kind}>{x})" for kind, x in kinds.items()) + r"|\w+|\s+|."
    lines: list[list[str]] = [[]]
    for match in re.finditer(pattern, text):
        colour = _COLOURS.get(match.lastgroup or "")
        for position, part in enumerate(match[0].split("\n")):
            if position:
                lines.append([])
            lines[-1].append(tag("span", part, style=f"color:{colour}") if colour else part)
    return [html.join(parts) for parts in lines]


def listing(lines: Sequence[Line], hidden: int = 0) -> Html:
    """The lines as a table.

    Notes stand before the code, so that a long line cannot push them out of sight. The CSS classes
    let a page put each note over its line where the window is narrow.
    """
    cell = "padding:1px 6px;vertical-align:top;white-space:pre;max-width:none"
    any_note = any(line.note for line in lines)
    rows = [
        tag(
            "tr",
            tag("td", note, style=f"{cell};{html.LEFT}", **{"class": "note"}) if any_note else "",
            tag("td", html.muted(number or ""), style=cell),
            tag("td", code, style=f"{cell};{html.LEFT};font-family:monospace;font-size:12px"),
            **{"class": "listed"},
        )
        for number, code, note in lines
    ]
    return html.grid(rows, html.more(hidden, "line"))


def excerpt(text: str, language: str, first: int, last: int, notes: Mapping[int, Html]) -> Html:
    """The lines of a file from `first` to `last`, which count from 1."""
    lines = text.expandtabs(4).split("\n")[first - 1 : last]
    coloured = highlighted("\n".join(map(html.shortened, lines[:MOST_LINES])), language)
    shown = [Line(n, code, notes.get(n, Html())) for n, code in enumerate(coloured, first)]
    return listing(shown, len(lines) - len(shown))


def block(text: str, language: str) -> Html:
    """Code to copy. A part of it would not run, so it is shown whole or not at all."""
    if len(text) > _MOST_CODE:
        return html.line(f"{len(text):,} characters of code are too many to show here")
    code = html.join(highlighted(text.strip("\n"), language), "\n")
    style = "margin:0;font-size:12px;line-height:1.4;white-space:pre;overflow:auto;max-height:60em"
    return tag("pre", code, style=style)
