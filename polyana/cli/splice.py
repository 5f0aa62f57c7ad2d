"""A transformed kernel, written into the bytes of the file that it came from."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from typing import NamedTuple

from polyana.cli.python_splice import function_of, new_body, with_its_pranges
from polyana.errors import UnsupportedError
from polyana.ir.nodes import Program, Source, written_arrays
from polyana.openscop.writing import to_openscop
from polyana.writers.c import to_c_body
from polyana.writers.forms import indented
from polyana.writers.mlir import to_mlir

TILE_SIZE = 32
_BOM = "\ufeff"
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_C_ASIDE = re.compile(r"""/\*.*?\*/|//[^\n]*|"(?:\\.|[^"\\\n])*"|'\\?.'""", re.DOTALL)
_MLIR_ASIDE = re.compile(r'//[^\n]*|"(?:\\.|[^"\\\n])*"')
_IGNORED = re.compile(r"^[ \t]*(#\s*pragma\s+\w+|assert\b)|\b(prange)\(", re.MULTILINE)
_ALONE = "; --to prints the kernel on its own"


class _Edit(NamedTuple):
    """The lines `first` to `last`, counted from 1, give way to `lines`, which have no ends."""

    first: int
    last: int
    lines: list[str]


def spliced(
    original: bytes,
    programs: Sequence[Program],
    openmp: bool,
    sizes: Sequence[str] = (),
    read: Sequence[Program] = (),
) -> bytes:
    """The file with each program in place of its source. New lines end as their neighbours do.

    The tile `sizes` become global variables, so that the kernel's callers need not change. `read`
    holds the programs as they were before they were transformed.
    """
    text = original.decode(errors="surrogateescape")  # bytes that are not UTF-8 pass through
    lines = _LINE.findall(text.removeprefix(_BOM))
    bare = [line.rstrip("\r\n") for line in lines]
    edits = sorted((_edit(*x, bare, openmp) for x in zip(programs, read or programs)), reverse=True)
    definitions = _definitions(programs[0], sizes) if sizes else None
    for first, last, new in edits:
        ending = lines[first - 1][len(bare[first - 1]) :] or "\n"
        closing = lines[last - 1][len(bare[last - 1]) :]
        lines[first - 1 : last] = [ending.join(new) + closing] if new else []
    if definitions:
        above, ending = definitions.first - 1, (re.findall(r"\r\n|\r|\n", text) or ["\n"])[0]
        lines[above:above] = [line + ending for line in definitions.lines]
    return (_BOM * text.startswith(_BOM) + "".join(lines)).encode(errors="surrogateescape")


def _definitions(program: Program, sizes: Sequence[str]) -> _Edit:
    """Lines that go before the line `first`: the top of a C file, or a function in Python."""
    source = program.source
    assert source is not None
    if source.language != "python":
        return _Edit(1, 0, [f"long {name} = {TILE_SIZE};" for name in sizes])
    around = next(x for x in ast.parse(source.text).body if (x.end_lineno or 0) >= source.last_line)
    first = min(x.lineno for x in (around, *getattr(around, "decorator_list", ())))
    return _Edit(first, first - 1, [*(f"{name} = {TILE_SIZE}" for name in sizes), ""])


def left_out(program: Program) -> list[str]:
    """The kinds of annotation in the kernel's lines that its new code does not repeat."""
    source = program.source
    assert source is not None
    own = "\n".join(source.text.split("\n")[source.first_line - 1 : source.last_line])
    kinds = [found[1] or found[2] for found in _IGNORED.finditer(own)]
    if "prange" in kinds:
        _, body = new_body(with_its_pranges(program), program)
        if "\n".join(body).count("prange(") >= kinds.count("prange"):
            kinds = [kind for kind in kinds if kind != "prange"]
    return list(dict.fromkeys(kinds))


def _blanked(aside: re.Pattern[str], text: str) -> str:
    """The text with spaces for its comments and strings, their line ends included."""
    return aside.sub(lambda found: " " * len(found[0]), text)


def _edit(program: Program, read: Program, lines: Sequence[str], openmp: bool) -> _Edit:
    source = program.source
    assert source is not None  # it was read from this file
    if source.language == "python":
        return _python_body(program, read, source, lines)
    if source.language == "openscop":
        return _Edit(source.first_line, source.last_line, to_openscop(program).splitlines())
    if source.language == "mlir":
        return _mlir_function(program, source, lines)
    return _c_body(program, source, lines, openmp)


def _indentation(lines: Sequence[str]) -> str:
    line = next((line for line in lines if line.strip() and not line.startswith("#")), "")
    return line[: len(line) - len(line.lstrip())]


def _indented(text: str, indent: str) -> list[str]:
    return indented(text.splitlines(), indent)


def _c_body(program: Program, source: Source, lines: Sequence[str], openmp: bool) -> _Edit:
    first, last = source.first_line, source.last_line
    own, body = lines[first - 1 : last], to_c_body(program, openmp)
    if directive := next((x for x in own if re.match(r"\s*#\s*(?!pragma)\w", x)), None):
        raise UnsupportedError(f"the kernel's {directive.strip()} would be lost{_ALONE}")
    if source.extent == "scop":
        return _c_scop(lines, first, last, body)
    if source.extent == "fragment":
        return _Edit(first, last, _indented(body, _indentation(own)))
    # The kernel is a whole function. Its head stays, and so does what follows its last brace.
    text = "\n".join(own)
    code = _blanked(_C_ASIDE, text)
    opening, closing = code.find("{"), code.rfind("}")
    named = (
        opening > 0
        and program.name.partition(".")[0] in code[:opening]
        and "}" not in code[:opening]
    )
    if not named or re.search(r"\b(static|extern)\b", code[opening:]):
        raise UnsupportedError(
            f"put #pragma scop and #pragma endscop around the loops of {program.name}{_ALONE}"
        )
    indent = _indentation(text[opening:].split("\n")[1:]) or "  "
    head, tail = text[: opening + 1].split("\n"), text[closing:].split("\n")
    return _Edit(first, last, [*head, *_indented(body, indent), *tail])


def _c_scop(lines: Sequence[str], first: int, last: int, body: str) -> _Edit:
    """Replace the lines between the pragmas. A comment that touches a pragma's line stays whole."""
    text = "\n".join(lines[first - 2 : last + 1])
    code = _blanked(_C_ASIDE, text)
    if found := re.search(r"\b(static(?!\s+const\b)|extern)\b", code):
        raise UnsupportedError(f"move the {found[0]} declaration before #pragma scop{_ALONE}")
    if not all(re.match(r"\s*#\s*pragma", x) for x in (code, code[code.rfind("\n") :])):
        raise UnsupportedError(f"put the scop's pragmas on lines of their own{_ALONE}")
    first += text.count("\n", 0, code.index("\n"))
    last -= text.count("\n", code.rindex("\n") + 1)
    return _Edit(first, last, _indented(body, _indentation(lines[first - 1 : last])))


def _python_body(program: Program, read: Program, source: Source, lines: Sequence[str]) -> _Edit:
    """Replace a function's body. The decorators, the signature and the docstring stay."""
    written = written_arrays(program.body)
    if any(x.storage == "outer" and not x.shape and x.name in written for x in program.arrays):
        raise UnsupportedError(f"{program.name} assigns to a variable outside itself{_ALONE}")
    function = function_of(program)
    first = function.body[ast.get_docstring(function) is not None].lineno
    imports, body = new_body(with_its_pranges(program), read)
    indent = _indentation(lines[first - 1 :])
    new = _indented("\n".join(body), indent)
    if "\t" in indent:
        new = [re.sub(r"^\s+", lambda found: found[0].replace("    ", "\t"), x) for x in new]
    top = min([function.lineno, *(node.lineno for node in function.decorator_list)])
    above = _indented("\n".join(imports), _indentation(lines[top - 1 :])) + [""] * bool(imports)
    return _Edit(top, source.last_line, [*above, *lines[top - 1 : first - 1], *new])


def _mlir_function(program: Program, source: Source, lines: Sequence[str]) -> _Edit:
    """Replace a function's body. The head stays, with its attributes."""
    own = lines[source.first_line - 1 : source.last_line]
    text, (signature, *body) = "\n".join(own), to_mlir(program).splitlines()
    code = _blanked(_MLIR_ASIDE, text)
    opening = _last_block(code)
    alone = re.match(r"\s*func\.func\s", code) and signature.startswith("func.func")
    old, new = (re.findall(r"(%[\w$.-]+)\s*:", x) for x in (code[:opening], signature))
    if not alone or own[-1].strip() != "}" or old != new or "tensor<" in code[:opening]:
        raise UnsupportedError(f"the function {program.name} cannot be replaced alone{_ALONE}")
    head = text[: opening + 1].split("\n")
    new = _indented("\n".join(body), _indentation(own))
    return _Edit(source.first_line, source.last_line, head + new)


def _last_block(code: str) -> int:
    """Where the last outermost pair of braces opens."""
    depth = opening = 0
    for brace in re.finditer(r"[{}]", code):
        opening = opening if depth else brace.start()
        depth += 1 if brace[0] == "{" else -1
    return opening
