"""Cache misses, reuse profiles and rooflines as HTML."""

from __future__ import annotations

from importlib.util import find_spec

from polyana.analysis.locality.misses import CacheMisses
from polyana.analysis.locality.profile import ReuseProfile
from polyana.analysis.locality.roofline import Roofline
from polyana.display import html
from polyana.display.html import Html


def misses_html(misses: CacheMisses) -> Html:
    about = "" if misses.exact else "about "
    tables = [
        ("", html.table([kind, "misses"], [[x, f"{about}{int(n):,}"] for x, n in counts.items()]))
        for kind, counts in (("array", misses.by_array), ("statement", misses.by_statement))
    ]
    return html.join([html.line(repr(misses)), html.beside(*tables)])


def chart_html(value: ReuseProfile | Roofline) -> Html:
    """Its picture, if the `notebook` extra is there, over its text."""
    text = html.line(html.mono(repr(value)))
    if not find_spec("matplotlib"):
        return text
    from polyana.display.plots.pictures import rendered
    from polyana.display.plots.request import Request

    return html.join([html.image(rendered(value, Request({}), "svg").decode(), value.label), text])
