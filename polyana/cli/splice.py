"""A transformed kernel, written into the bytes of the file that it came from."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from typing import NamedTuple

from polyana.errors import UnsupportedError
from polyana.ir.nodes import Program, Source, written_arrays

_BOM = "\ufeff"
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_ALONE = "; --to prints the kernel on its own"


class _Edit(NamedTuple):
    """The lines `first` to `last`, counted from 1, give way to `lines`, which have no ends."""

    first: int
    last: int
    lines: list[str]


def spliced(original: bytes, programs: Sequence[Program], openmp: bool) -> bytes:
    """The file with each program in place of its source. New lines end as their neighbours do."""
    text = original.decode(errors="surrogateescape")  # bytes that are not UTF-8 pass through
    lines = _LINE.findall(text.removeprefix(_BOM))
    bare = [line.rstrip("\r\n") for line in lines]
    edits = sorted((_edit(program, bare, openmp) for program in programs), reverse=True)
    for first, last, new in edits:
        ending = lines[first - 1][len(bare[first - 1]) :] or "\n"
        closing = lines[last - 1][len(bare[last - 1]) :]
        lines[first - 1 : last] = [ending.join(new) + closing] if new else []
    return (_BOM * text.startswith(_BOM) + "".join(lines)).encode(errors="surrogateescape")


def _edit(program: Program, lines: Sequence[str], openmp: bool) -> _Edit:
    source = program.source
    assert source is not None  # it was read from this file
    if source.language == "python":
        return _python_body(program, source, lines)
    if source.language == "mlir":
        return _mlir_function(program, source, lines)
    return _c_body(program, source, lines, openmp)


def _indentation(lines: Sequence[str]) -> str:
    line = next((line for line in lines if line.strip() and not line.startswith("#")), "")
    return line[: len(line) - len(line.lstrip())]


def _indented(text: str, indent: str) -> list[str]:
    return [indent + line if line else line for line in text.splitlines()]


def _c_body(program: Program, source: Source, lines: Sequence[str], openmp: bool) -> _Edit:
    from polyana.writers.c import to_c_body

    first, last = source.first_line, source.last_line
    own, body = lines[first - 1 : last], to_c_body(program, openmp)
    if directive := next((x for x in own if re.match(r"\s*#\s*(?!pragma)\w", x)), None):
        raise UnsupportedError(f"the kernel's {directive.strip()} would be lost{_ALONE}")
    if first > 1 and re.search(r"\bpragma\s+scop\b", lines[first - 2]):
        return _Edit(first, last, _indented(body, _indentation(own)))
    # The kernel is a whole function. Its head stays, and so does what follows its last brace.
    text = "\n".join(own)
    code = re.sub(r"/\*.*?\*/|//[^\n]*", lambda found: " " * len(found[0]), text, flags=re.DOTALL)
    opening, closing = code.find("{"), code.rfind("}")
    named = opening > 0 and program.name in code[:opening] and "}" not in code[:opening]
    if not named or program.returns or re.search(r"\b(static|extern)\b", code[opening:]):
        raise UnsupportedError(
            f"put #pragma scop and #pragma endscop around the loops of {program.name}{_ALONE}"
        )
    indent = _indentation(text[opening:].split("\n")[1:]) or "  "
    head, tail = text[: opening + 1].split("\n"), text[closing:].split("\n")
    return _Edit(first, last, [*head, *_indented(body, indent), *tail])


def _python_body(program: Program, source: Source, lines: Sequence[str]) -> _Edit:
    """The decorators, the signature and the docstring stay."""
    from polyana.writers.python import to_python

    written = written_arrays(program.body)
    if any(x.storage == "outer" and not x.shape and x.name in written for x in program.arrays):
        raise UnsupportedError(f"{program.name} assigns to a variable outside itself{_ALONE}")
    function = next(
        node
        for node in ast.walk(ast.parse(source.text))
        if isinstance(node, ast.FunctionDef)
        and source.first_line <= node.lineno <= source.last_line
    )
    first = function.body[ast.get_docstring(function) is not None].lineno
    before, _, rest = f"\n{to_python(program)}".partition("\ndef ")
    imports = [line for line in before.splitlines() if line and line not in lines]
    body = [line.removeprefix("    ") for line in rest.splitlines()[1:]]
    indent = _indentation(lines[first - 1 :])
    new = _indented("\n".join(imports + body), indent)
    if "\t" in indent:
        new = [re.sub(r"^\s+", lambda found: found[0].replace("    ", "\t"), x) for x in new]
    return _Edit(first, source.last_line, new)


def _mlir_function(program: Program, source: Source, lines: Sequence[str]) -> _Edit:
    from polyana.writers.mlir import to_mlir

    own, text = lines[source.first_line - 1 : source.last_line], to_mlir(program)
    opening = re.match(r"\s*(func\.func\s+(?:(?:private|public|nested)\s+)?)@", own[0])
    if not opening or own[-1].strip() != "}" or not text.startswith("func.func"):
        raise UnsupportedError(f"the function {program.name} cannot be replaced alone{_ALONE}")
    text = opening[1] + text.removeprefix("func.func ")
    return _Edit(source.first_line, source.last_line, _indented(text, _indentation(own)))
