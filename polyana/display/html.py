"""The pieces of every HTML view. A plain `str` is always escaped; only `Html` is markup.

Styles are inline, because notebook viewers drop style sheets. Text keeps the theme's colour, and
each accent is a middle tone that reads on white and on black.
"""

from __future__ import annotations

import re
from base64 import b64encode
from collections.abc import Iterable, Sequence
from html import escape

MOST_ROWS = 40
MOST_CHARACTERS = 400

BLUE, GREEN, ORANGE, GREY = "#2f7fd0", "#1a9470", "#bf6f12", "#808080"
RULE = f"1px solid {GREY}"
LEFT = "text-align:left"
_GOOD, _DOUBTFUL, _BAD, _PLAIN = "#0b6fae", "#96600a", "#c0341d", "#666666"
_CLASSES = "polyana tex2jax_ignore mathjax_ignore"
_LEAST_SCALE = 0.75
_BADGES = {
    **dict.fromkeys(["parallel", "legal", "agree"], _GOOD),
    **dict.fromkeys(
        ["may be serial", "unknown", "inconclusive", "skipped", "not exact"], _DOUBTFUL
    ),
    **dict.fromkeys(["illegal", "differ", "cycle"], _BAD),
    "reduction": "#0a7a5a",
}


class Html(str):
    """Text that is already markup."""

    __slots__ = ()


def join(parts: Iterable[object], separator: str = "") -> Html:
    return Html(separator.join(x if isinstance(x, Html) else escape(str(x)) for x in parts))


def tag(name: str, /, *children: object, **attributes: object) -> Html:
    """An element. Empty attributes are left out.

    >>> tag("b", "i < N", title='"')
    '<b title="&quot;">i &lt; N</b>'
    """
    shown = "".join(f' {key}="{escape(str(x))}"' for key, x in attributes.items() if x)
    return Html(f"<{name}{shown}>{join(children)}</{name}>")


def view(*children: object) -> Html:
    """The root of a view. Its classes keep MathJax from reading a user's `$` as mathematics."""
    return tag("div", *children, style="line-height:1.5", **{"class": _CLASSES})


def line(*children: object) -> Html:
    return tag("div", *children, style="margin:4px 0;overflow-wrap:anywhere")


def muted(*children: object) -> Html:
    return tag("span", *children, style=f"color:{GREY}")


def warning(*children: object) -> Html:
    """Text that must not be missed."""
    box = f"border-left:4px solid {_BAD};background-color:{_BAD}22;padding:3px 8px;margin:4px 0"
    return tag("div", *children, style=f"{box};white-space:pre-wrap;overflow-wrap:anywhere")


def mono(*children: object) -> Html:
    return tag("span", *children, style="font-family:monospace;white-space:pre-wrap")


def badge(word: str) -> Html:
    colour = _BADGES.get(word, _PLAIN)
    shape = "padding:1px 6px;border-radius:4px;white-space:nowrap"
    return tag("span", word, style=f"color:#fff;background-color:{colour};{shape}")


def beside(*panels: tuple[str, Html]) -> Html:
    """Panels with captions, side by side where there is room."""
    room = "padding-right:24px;box-sizing:border-box;max-width:100%"
    style = f"display:inline-block;vertical-align:top;{room}"
    return tag("div", *[tag("div", line(muted(x)), body, style=style) for x, body in panels])


def folded(summary: str, body: Html) -> Html:
    return tag("details", tag("summary", summary, style="cursor:pointer"), body)


def image(svg: str, description: str) -> Html:
    """An SVG as an image, so that its styles and ids cannot clash with the page's."""
    width = re.search(r'<svg[^>]*? width="([\d.]+)pt"', svg)
    least = f"min-width:{_LEAST_SCALE * float(width[1]):.0f}pt" if width else ""
    source = f"data:image/svg+xml;base64,{b64encode(svg.encode()).decode()}"
    shown = f'<img src="{source}" alt="{escape(description)}" style="max-width:100%;{least}">'
    return tag("div", Html(shown), style="overflow-x:auto")


def shortened(text: str) -> str:
    extra = len(text) - MOST_CHARACTERS
    return f"{text[:MOST_CHARACTERS]} ... ({extra:,} more characters)" if extra > 0 else text


def more(count: int, what: str) -> str:
    """What a cut view says of the rest."""
    return f"... and {count:,} more {what}{'s' * (count != 1)}" if count > 0 else ""


def grid(rows: Iterable[Html], note: str = "") -> Html:
    body = tag("table", *rows, style="border-collapse:collapse;margin:0;table-layout:auto")
    return join([tag("div", body, style="overflow-x:auto"), line(muted(note)) if note else ""])


def table(header: Sequence[str], rows: Iterable[Sequence[object]], hidden: int = 0) -> Html:
    def row(kind: str, cells: Iterable[object]) -> Html:
        texts = (x if isinstance(x, Html) else shortened(str(x)) for x in cells)
        return tag("tr", *[tag(kind, x, style=f"{LEFT};padding:3px 10px") for x in texts])

    body = tag("tbody", *[row("td", cells) for cells in rows])
    return grid([tag("thead", row("th", header)), body], more(hidden, "row"))
