"""The comments of a C kernel, tied to the nodes that they stand at."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from textwrap import dedent

from polyana.ir.nodes import Body, Loop, Node, Source, Statement, nodes_in

ASIDE = re.compile(r"""/\*.*?\*/|//(?:\\\n|[^\n])*|"(?:\\.|[^"\\\n])*"|'\\?.'""", re.DOTALL)
"""A comment, or a constant that may look as if it held one."""


class Comments:
    """A comment after code belongs to that line, and any other to the next line of code."""

    def __init__(self, text: str, first_line: int, body: Body) -> None:
        lines = sorted({x.location.line for x in nodes_in(body) if isinstance(x, Statement | Loop)})
        code = ASIDE.sub(lambda found: re.sub(r"[^\n]", " ", found[0]), text)
        self._before: dict[int, list[str]] = defaultdict(list)
        self._after: dict[int, list[str]] = defaultdict(list)
        self._statements = {x.location.line for x in nodes_in(body) if isinstance(x, Statement)}
        self.last: list[str] = []
        """Those that no node follows."""
        line, counted = first_line, 0
        for found in (x for x in ASIDE.finditer(text) if x[0][0] == "/"):
            line, counted = line + text.count("\n", counted, found.start()), found.start()
            margin = text.rfind("\n", 0, found.start()) + 1
            comment = dedent(" " * (found.start() - margin) + found[0]).strip().split("\n")
            # Generated code has no line that the comment could be continued on.
            comment = [re.sub(r"\\\s*$", "", x) for x in comment]
            comment = [
                x if found[0][1] == "*" or not n else f"// {x}" for n, x in enumerate(comment)
            ]
            is_trailing = bool(code[margin : found.start()].strip(" \t{}"))
            if is_trailing and line in lines and not comment[1:]:
                self._after[line] += comment
            elif (
                is_trailing
                and not code[margin : found.start()].rstrip().endswith(("{", ")"))
                and (at := bisect_right(lines, line))
            ):
                self._before[lines[at - 1]] += comment
            elif (at := bisect_left(lines, line)) < len(lines):
                self._before[lines[at]] += comment
            else:
                self.last += comment

    def around(self, node: Node, code: list[str]) -> list[str]:
        """The lines of a node with its comments. Of several copies, the first has them."""
        line = node.location.line
        if not isinstance(node, Statement) and (
            line in self._statements or not isinstance(node, Loop)
        ):
            return code
        before, after = self._before.pop(line, []), self._after.pop(line, [])
        if len(code) == 1 and after:
            return [*before, "  ".join([code[0], *after])]
        return [*before, *after, *code]


def comments_of(source: Source, body: Body) -> Comments:
    """Those of a scop or a fragment, or those between the braces of a function."""
    lines = source.text.split("\n")
    start, end = (
        sum(len(x) + 1 for x in lines[:n]) for n in (source.first_line - 1, source.last_line)
    )
    code = ASIDE.sub(lambda found: " " * len(found[0]), source.text)
    if source.extent == "function":
        start, end = code.find("{", start, end) + 1, code.rfind("}", start, end)
    for found in ASIDE.finditer(source.text):  # one that runs over an end stays where it is
        start = found.end() if found.start() < start < found.end() else start
        end = found.start() if found.start() < end < found.end() else end
    return Comments(source.text[start:end], source.text.count("\n", 0, start) + 1, body)
