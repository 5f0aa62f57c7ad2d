"""From text to scops. Each fault is reported on its line."""

from __future__ import annotations

import re
from collections.abc import Iterator

from polyana.budget import check_limit
from polyana.errors import Location, SourceError
from polyana.openscop.scop import ACCESSES, DECLARATION, Part, Relation, Scop, Statement

_INTEGER = re.compile(r"[-+]?[0-9]{1,400}")
_TAG = re.compile(r"<(\w+)>")


def parse(text: str, file: str) -> list[Scop]:
    """Each `<OpenScop>` of the text. As for the format's own library, text around is ignored."""
    reader, scops = _Reader(text, file), []
    while reader.find_scop():
        scops.append(reader.scop())
    if not scops:
        old = re.search(r"^SCoP\s*$", text, re.MULTILINE)
        hint = "this is the older ScopLib format; Clan writes OpenScop by default" if old else ""
        raise SourceError("there is no <OpenScop>", Location(file, 1), hint)
    return scops


def _items(lines: list[str]) -> Iterator[tuple[int, str]]:
    """What each line holds before its comment, with a tag at either end as an item of its own."""
    for number, line in enumerate(lines, 1):
        content = line.partition("#")[0].strip()
        opening = found[0] if (found := _TAG.match(content)) else ""
        middle, sign, rest = content[len(opening) :].rpartition("</")
        if not (sign and _TAG.fullmatch(f"<{rest}")):
            middle, sign, rest = content[len(opening) :], "", ""
        yield from ((number, x) for x in (opening, middle.strip(), sign + rest) if x)


class _Reader:
    def __init__(self, text: str, file: str) -> None:
        self.file, self.lines = file, text.rstrip().split("\n")
        self.items = list(_items(self.lines))[::-1]
        self.line = self.opened = 1  # of the last item that was taken, and of the last extension

    def error(self, problem: str, line: int = 0) -> SourceError:
        line = line or self.line
        return SourceError(problem, Location(self.file, line), text=self.lines[line - 1])

    def peek(self) -> str:
        return self.items[-1][1] if self.items else ""

    def take(self, wanted: str) -> str:
        if not self.items:
            raise self.error(f"expected {wanted}, found the end of the file", len(self.lines))
        self.line, item = self.items.pop()
        return item

    def integers(self, wanted: str, *counts: int) -> list[int]:
        """A line with one of these numbers of integers."""
        words = self.take(wanted).split()
        if len(words) not in counts or not all(map(_INTEGER.fullmatch, words)):
            raise self.error(f"expected {wanted}, found {' '.join(words)[:60]!r}")
        return list(map(int, words))

    def count(self, what: str) -> int:
        (number,) = self.integers(f"the number of {what}", 1)
        if number < 0:
            raise self.error(f"the number of {what} cannot be {number}")
        return number

    def names(self, what: str, count: int) -> tuple[str, ...]:
        names = tuple(self.take(f"the names of the {what}").split()) if count else ()
        if len(names) != count:
            raise self.error(f"expected {count} names of {what}, found {len(names)}")
        return names

    def opening(self) -> str:
        if not (found := _TAG.fullmatch(item := self.take("an extension"))):
            raise self.error(f"expected an extension such as <body>, found {item[:60]!r}")
        self.opened = self.line
        return found[1]

    def rest_of(self, tag: str) -> str:
        """The text up to the end of an extension."""
        start, items = self.opened, []
        while self.peek() not in (f"</{tag}>", f"<\\{tag}>"):  # Candl has written both
            if self.peek() in ("", "</OpenScop>"):
                raise self.error(f"this <{tag}> is never closed", start)
            items.append(self.take(""))
        self.take("")
        return " ".join(items)

    def find_scop(self) -> bool:
        while self.items:
            if self.take("") == "<OpenScop>":
                return True
        return False

    def scop(self) -> Scop:
        first, language = self.line, self.take("the language")
        context = self.relation(None)
        if context.kind != "CONTEXT" or context.outputs or context.inputs:
            raise self.error("expected a CONTEXT, which has only parameters", context.location.line)
        parameters = tuple(f"P{k + 1}" for k in range(context.parameters))
        if self.count("lists of parameters, 0 or 1"):
            tag = self.opening()
            if tag == "strings":
                parameters = self.names("parameters", context.parameters)
                if len(set(parameters)) < len(parameters):
                    raise self.error("two parameters have one name")
            self.rest_of(tag)
        statements = tuple(self.statement(parameters) for _ in range(self.count("statements")))
        arrays: dict[int, str] = {}
        times: tuple[str, ...] = ()
        while self.peek() != "</OpenScop>":
            if not self.items:
                raise self.error("this <OpenScop> is never closed", first)
            tag = self.opening()
            arrays = self.arrays() if tag == "arrays" else arrays
            text = self.rest_of(tag)
            times = tuple(text.split()) if tag == "scatnames" else times
        self.take("")
        own = (x for x in self.lines[first : self.line] if x.startswith(DECLARATION))
        declarations = tuple(x.removeprefix(DECLARATION).strip() for x in own)
        lines = first, self.line
        return Scop(language, context, parameters, statements, arrays, times, declarations, lines)

    def arrays(self) -> dict[int, str]:
        names: dict[int, str] = {}
        for _ in range(self.count("arrays")):
            number, *name = self.take("an array's number and name").split()
            if not (_INTEGER.fullmatch(number) and name):
                raise self.error("expected an array's number and name")
            if int(number) in names:
                raise self.error(f"the array {number} has two names")
            names[int(number)] = " ".join(name)
        return names

    def statement(self, parameters: tuple[str, ...]) -> Statement:
        count = self.count("relations of a statement")
        line, relations = self.line, [self.relation(len(parameters)) for _ in range(count)]
        single: dict[str, Relation] = {}
        for relation in (x for x in relations if x.kind not in (*ACCESSES, "UNDEFINED")):
            if relation.kind == "CONTEXT" or single.setdefault(relation.kind, relation) != relation:
                problem = f"a statement cannot have this further {relation.kind}"
                raise self.error(problem, relation.location.line)
        domain, scattering = single.get("DOMAIN"), single.get("SCATTERING")
        accesses = tuple(x for x in relations if x.kind in ACCESSES)
        depth = domain.outputs if domain else 0
        check_limit("loop_depth", depth, "the depth of this domain", Location(self.file, line))
        for relation in (*single.values(), *accesses):
            if relation.inputs != (wanted := 0 if relation is domain else depth):
                problem = f"this {relation.kind} needs {wanted} inputs, not {relation.inputs}"
                raise self.error(problem, relation.location.line)
        iterators = body = None
        for _ in range(self.count("extensions of a statement")):
            tag = self.opening()
            for _ in range(self.count("accesses") if tag == "extbody" else 0):
                self.integers("the start and length of an access", 2)
            if tag in ("body", "extbody"):
                iterators = self.names("iterators", self.count("iterators"))
                if len(iterators) != depth:
                    raise self.error(f"the domain has {depth} iterators, not {len(iterators)}")
                line, body = self.items[-1][0] if self.items else line, self.rest_of(tag)
            else:
                self.rest_of(tag)
        return Statement(domain, scattering, accesses, iterators, body, Location(self.file, line))

    def relation(self, parameters: int | None) -> Relation:
        kind = "_".join(self.take("a relation").split())
        if kind not in ("CONTEXT", "DOMAIN", "SCATTERING", "UNDEFINED", *ACCESSES):
            raise self.error(f"expected a relation, such as DOMAIN or READ, found {kind[:60]!r}")
        location, count = Location(self.file, self.line), 1
        if len(self.peek().split()) == 1:
            count = self.count("parts of a union")
            check_limit("cases", count, "the number of parts of this union", location)
            if not count:
                raise self.error("a union needs a part")
        parts, shapes = [], []
        for _ in range(count):
            wanted = "the numbers of rows, columns, outputs, inputs, locals and parameters"
            rows, columns, *sizes = self.integers(wanted, 6)
            if min(rows, *sizes) < 0 or columns != sum(sizes) + 2:
                raise self.error(f"these dimensions need {sum(sizes) + 2} columns, not {columns}")
            check_limit("nesting", max(sizes), "this number of dimensions", location)
            check_limit("divisions", sizes[2], "this number of local dimensions", location)
            if parameters not in (None, sizes[3]):
                raise self.error(f"the context has {parameters} parameters, not {sizes[3]}")
            shapes.append((sizes[0], sizes[1], sizes[3]))
            if shapes[-1] != shapes[0]:
                raise self.error("the parts of a union must have the same dimensions")
            parts.append(Part(sizes[2], tuple(self.row(columns) for _ in range(rows))))
        if kind in ACCESSES and not shapes[0][0]:
            raise self.error("an access needs an output, for its array", location.line)
        return Relation(kind, *shapes[0], tuple(parts), location)

    def row(self, columns: int) -> tuple[int, ...]:
        row = self.integers(f"a row of {columns} integers", columns)
        if row[0] not in (0, 1):
            raise self.error("a row starts with 0 for an equality or 1 for an inequality")
        return tuple(row)
