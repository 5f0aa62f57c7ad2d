"""Parses a file item by item, so that one that cannot be read costs no other."""

from __future__ import annotations

import re
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from polyana.budget import check_limit, current_limits
from polyana.errors import Location, PolyanaError, SourceError
from polyana.readers.c import library
from polyana.readers.c.syntax.cursor import END, STATEMENT_WORDS, is_identifier, tokens_of
from polyana.readers.c.syntax.preprocess import Preprocessed
from polyana.readers.c.syntax.statements import Statements
from polyana.readers.c.syntax.tree import (
    VOID,
    Compound,
    Declaration,
    Repetition,
    Signature,
    Symbol,
    Syntax,
    Token,
    changed_by,
    descendants,
    is_reference,
    runs_once,
)
from polyana.readers.failures import within_the_stack

FRAGMENT = "kernel"
"""The name of the function that statements outside any function are taken to form."""


@dataclass(eq=False)
class Function:
    """A definition. If it has an `error`, its body is empty."""

    name: str
    tokens: list[Token]
    signature: Signature = field(default_factory=lambda: Signature(VOID))
    items: list[Syntax] = field(default_factory=list)
    error: PolyanaError | None = None
    is_fragment: bool = False

    @cached_property
    def words(self) -> set[str]:
        return {token.text for token in self.tokens}

    @property
    def has_loop(self) -> bool:
        """A `do ... while (0)` is none."""
        if self.error:
            return not self.words.isdisjoint({"for", "while"})
        return any(isinstance(x, Repetition) and not runs_once(x) for x in descendants(*self.items))

    @cached_property
    def changes(self) -> dict[Symbol, list[Syntax]]:
        """Where each variable is assigned, or has its address taken."""
        found = defaultdict(list)
        for node in descendants(*self.items):
            if symbol := changed_by(node):
                found[symbol].append(node)
        return found


class Unit(Statements):
    """A parsed file with its headers."""

    def __init__(self, source: Preprocessed) -> None:
        super().__init__(tokens_of(source.lines), source)
        self.packs_structs = any(re.match(r"#\s*pragma\s+pack", x) for _, x in source.lines)
        self.functions: list[Function] = []
        self.failures: list[PolyanaError] = []
        """Of the declarations that could not be read."""
        self.spoiled: dict[str, PolyanaError] = {}
        """The failure that each name is likely to be missing by."""
        self._tried: set[str] = set()
        self._open_blocks = 0
        fragment = Function(FRAGMENT, [], is_fragment=True)
        while self.word != END:
            start = self.at
            try:
                with within_the_stack(self.token.location.file):
                    self._top_item(fragment)
            except PolyanaError as error:
                self._recover(start, error, fragment)
        if fragment.error or not all(isinstance(x, Declaration) for x in fragment.items):
            self.functions.append(fragment)
        self.definitions: dict[str, list[Function]] = defaultdict(list)
        for function in self.functions:
            if not function.is_fragment:
                self.definitions[function.name].append(function)

    def fault(self, problem: str, node: Syntax, hint: str = "") -> SourceError:
        location = node.token.location
        return SourceError(problem, location, hint, self.source.line(location))

    def check_nesting(self, *nodes: Syntax) -> None:
        limit = current_limits().nesting
        stack = [(node, 1) for node in nodes if len(descendants(node)) > limit]
        while stack:
            node, depth = stack.pop()
            if depth > limit:
                check_limit("nesting", depth, "the nesting of this code", node.token.location)
            stack += [(child, depth + 1) for child in node.parts()]

    def _top_item(self, fragment: Function) -> None:
        start = self.at
        if self.word == "extern" and self.peek().startswith('"'):
            self.at += 2
            self._open_blocks += self.accept("{")
        elif self.word == "namespace" and "{" in (self.peek(), self.peek(2)):
            self.at += 2 if self.peek() == "{" else 3
            self._open_blocks += 1
        elif self._open_blocks and self.accept("}"):
            self._open_blocks -= 1
        elif self.word == "asm" and self.peek() == "(":
            self.special()
        elif self.accept(";") or self.static_assertion() or self.using():
            pass
        elif self.starts_type() or self._starts_old_definition() or self.word == "[":
            declared = self._declaration_or_definition()
            if declared and self.tokens[start].location.file == self.source.file:
                fragment.items += declared
                fragment.tokens += self.tokens[start : self.at] if fragment.tokens else []
        else:
            if not self.find(self.word):
                self.check_not_cpp()
            fragment.items += self.item()
            fragment.tokens += self.tokens[start : self.at]

    def _starts_old_definition(self) -> bool:
        """`main(argc, argv) int argc; ...` has no type before its name."""
        if not is_identifier(self.word) or self.peek() != "(":
            return False
        start = self.at
        self.next()
        self.skip_group()
        found = self.word == "{" or self.starts_type()
        self.at = start
        return found

    def _declaration_or_definition(self) -> list[Syntax]:
        start, specifiers = self.at, self.specifiers()
        if self.accept(";"):
            return []
        name, ctype = self.declarator(specifiers)
        is_function = name is not None and isinstance(ctype, Signature)
        if not is_function or not (self.word == "{" or self._has_old_parameters(ctype)):
            return self.declarations(specifiers, name, ctype)
        assert name is not None and isinstance(ctype, Signature)
        self.declare(name, ctype, specifiers)
        self.returns_reference = is_reference(ctype.result)
        with self.scope(ctype.parameters):
            while self.word != "{":  # before C89, the types came after the list of names
                for item in self.item():
                    for parameter in ctype.parameters:
                        if isinstance(item, Declaration) and item.symbol.name == parameter.name:
                            parameter.ctype = item.symbol.ctype
                            self.scopes[-1][parameter.name] = parameter
            body: Compound = self.compound()
        self.functions.append(Function(name.text, self.tokens[start : self.at], ctype, body.items))
        return []

    def _has_old_parameters(self, ctype: object) -> bool:
        if not isinstance(ctype, Signature) or not ctype.parameters:
            return False
        first = self.tokens[ctype.parameters[0].token.serial - 1]
        return first.text == "(" and self.starts_type()

    def _recover(self, start: int, error: PolyanaError, fragment: Function) -> None:
        """Pass over the item at `start`, and keep its error for whoever needs the item."""
        failed, self.at = self.at, start
        is_statement = self.word in (*STATEMENT_WORDS, "{") or (
            bool(fragment.tokens) and not self.starts_type()
        )
        name = self._skip_item(failed)
        tokens = self.tokens[start : self.at]
        if is_statement:
            fragment.error = fragment.error or error
            fragment.tokens += tokens
        elif name or any(token.text in ("for", "while") for token in tokens):
            self.functions.append(Function(name or tokens[0].text, tokens, error=error))
        else:
            self.failures.append(error)
            self.spoiled |= {token.text: error for token in tokens}

    def _skip_item(self, failed: int) -> str:
        """Go to the end of an item, and give its name if it seems to be a function."""
        name, depth, is_function = "", 0, False
        while self.word != END:
            if is_function and depth and self._starts_definition():
                break  # a brace is missing
            previous, word = self.tokens[self.at - 1].text, self.next().text
            if word == "(" and not (depth or name) and is_identifier(previous):
                name = previous if previous != "__attribute__" else ""
            is_function |= word == "{" and not depth and bool(name)
            depth += (word == "{") - (word == "}")
            ends = word == ";" or (word == "}" and (is_function or depth < 0))
            if depth <= 0 and ends and self.at >= failed:
                break
        return name if is_function else ""

    def _starts_definition(self) -> bool:
        """Whether a line starts at the margin with a type, and goes on to `name(...) {`."""
        location, at = self.token.location, self.at
        if self.tokens[at - 1].location == location or not self.starts_type():
            return False
        words = (token.text for token in self.tokens[at : at + 200])
        head = " ".join(words).partition("{")[0]
        return bool(re.fullmatch(r"[\w* ]+\([^;=]*\) ", head))

    def find_outside(self, name: str) -> Symbol | None:
        """Parse the declarations of the system's headers that mention the name."""
        if name in self._tried:
            return None
        self._tried.add(name)
        pattern = name.replace(" ", r"\s+") + r"(?=\s*\{)" if " " in name else re.escape(name)
        texts = (
            self.source.system.headers.declarations(pattern) if self.source.system.is_used else ()
        )
        for text in (*texts, library.stand_in(name)):
            if text and text not in self._tried:
                self._tried.add(text)
                self._declare_from(text)
            if name in self.scopes[0]:
                return self.scopes[0][name]
        return None

    def _declare_from(self, text: str) -> None:
        saved = self.tokens, self.at, self.scopes
        lines = [(Location("<system>"), line) for line in text.split("\n")]
        self.tokens, self.at, self.scopes = tokens_of(lines), 0, self.scopes[:1]
        try:
            with suppress(SourceError):  # then its names stay undeclared
                specifiers = self.specifiers()
                while self.word not in (";", "{", END):
                    name, ctype = self.declarator(specifiers)
                    if name is None:
                        break
                    if name.text not in self.scopes[0]:
                        self.declare(name, ctype, specifiers).from_system = True
                    self.accept(",")
        finally:
            self.tokens, self.at, self.scopes = saved
