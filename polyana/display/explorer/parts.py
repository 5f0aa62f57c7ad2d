"""Controls whose labels are never cut, in rows that wrap."""

from __future__ import annotations

from typing import Any

import ipywidgets as widgets


def labelled(kind: Any, label: str, width: str = "", **options: Any) -> Any:
    """`width` is the room beside the label. A box reports its value when the user has finished."""
    if kind is not widgets.Dropdown:
        options["continuous_update"] = False
    room = f"calc({len(label) + 2}ch + {width})" if width else "max-content"
    layout = {"width": room, "max_width": "98%", "margin": "2px 12px 2px 2px"}
    style = {"description_width": "initial"}
    return kind(description=label, style=style, layout=layout, **options)


def row(*children: Any) -> Any:
    return widgets.HBox(children, layout={"flex_flow": "row wrap", "align_items": "center"})
