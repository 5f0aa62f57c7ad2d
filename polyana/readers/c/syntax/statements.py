"""Parses statements and blocks."""

from __future__ import annotations

from polyana.readers.c.syntax.cursor import END, is_identifier
from polyana.readers.c.syntax.declarators import Specifiers
from polyana.readers.c.syntax.expressions import Expressions
from polyana.readers.c.syntax.tree import (
    Branch,
    Compound,
    CType,
    Declaration,
    Jump,
    Label,
    Pragma,
    Repetition,
    Signature,
    Switch,
    Symbol,
    Syntax,
    Token,
    address_of,
)


class Statements(Expressions):
    returns_reference = False

    def compound(self) -> Compound:
        token, items = self.token, []
        self.expect("{")
        with self.scope():
            while not self.accept("}"):
                if self.word == END:
                    raise self.missing("}")
                items += self.item()
        return Compound(token, items)

    def item(self) -> list[Syntax]:
        """What one declaration, label or statement adds to its block."""
        token, word = self.token, self.word
        if word == "for":
            return [self._statement()]
        if self.accept("#scop", "#endscop"):
            return [Pragma(token)]
        if self.accept(";") or self.static_assertion() or self.using():
            return []
        if word == "case" or (self.peek() == ":" and (word == "default" or is_identifier(word))):
            return [self._label()]
        if word == "[" and self.peek() == "[" and self.attributes():
            return self.item()
        if word == "asm" and self.peek() in ("(", "volatile", "inline"):
            return [self._ended(self.special())]
        if is_identifier(word) and self.peek() == "{" and not self.find(word):
            self.check_not_cpp()
        return self._declaration() if self.starts_type() else [self._statement()]

    def using(self) -> bool:
        """C++'s `using namespace std;`, `using std::min;` and `using real = double;`."""
        if self.word != "using" or not is_identifier(self.peek()):
            return False
        self.next()
        if self.peek() == "=":
            name = self.next()
            self.next()
            self.scopes[-1][name.text] = Symbol(name.text, self.type_name(), name, "type")
        else:
            self.source.is_cpp = True
            while self.word != ";":
                self.next()
        self.expect(";")
        return True

    def _declaration(self) -> list[Syntax]:
        specifiers = self.specifiers()
        if self.accept(";"):
            return []
        return self.declarations(specifiers, *self.declarator(specifiers))

    def declarations(
        self, specifiers: Specifiers, name: Token | None, ctype: CType
    ) -> list[Syntax]:
        """The rest of a declaration, from the end of its first declarator."""
        found: list[Syntax] = []
        while True:
            if name is None:
                raise self.unexpected()
            symbol = self.declare(name, ctype, specifiers)
            if isinstance(ctype, Signature) and self.word == "{":
                raise self.error("a function inside a function", "look for a missing }")
            if symbol.kind != "type" and not isinstance(ctype, Signature):
                found.append(Declaration(name, symbol, symbol.initial))
            if not self.accept(","):
                break
            name, ctype = self.declarator(specifiers)
        if self.word == ":":
            raise self.refuse_cpp("a range-based for")
        self.expect(";")
        return found

    def _label(self) -> Label:
        token, values = self.next(), []
        if token.text == "case":
            values.append(self.conditional())
            if self.accept("..."):
                values.append(self.conditional())
        self.expect(":")
        return Label(token, "" if token.text in ("case", "default") else token.text, values)

    def _body(self) -> Syntax:
        """The statement that a loop or a branch governs, with the labels before it."""
        token = self.token
        with self.scope():
            items = self.item()
            while items and isinstance(items[-1], Label | Pragma) and self.word != "}":
                if not (following := self.item()):
                    break
                items += following
            if items and items[0].token.text == "#scop" and self.word == "#endscop":
                items += self.item()
        is_plain = len(items) == 1 and not isinstance(items[0], Label | Pragma | Declaration)
        return items[0] if is_plain else Compound(token, items)

    def _test(self) -> Syntax:
        self.expect("(")
        if self.source.is_cpp and self.starts_type() and "(" not in (self.peek(), self.peek(3)):
            raise self.refuse_cpp("a declaration in a condition")
        test = self.expression()
        self.expect(")")
        return test

    def _ended(self, node: Syntax) -> Syntax:
        self.expect(";")
        return node

    def _statement(self) -> Syntax:
        token = self.token
        if self.word == "{":
            return self.compound()
        if self.accept("if"):
            self.accept("constexpr")
            test, then = self._test(), self._body()
            return Branch(token, test, then, self._body() if self.accept("else") else None)
        if self.accept("for"):
            with self.scope():
                return self._for(token)
        if self.accept("while"):
            return Repetition(token, [], self._test(), None, self._body())
        if self.accept("do"):
            body = self._body()
            self.expect("while")
            return self._ended(Repetition(token, [], self._test(), None, body))
        if self.accept("switch"):
            return Switch(token, self._test(), self._body())
        if self.accept("goto"):
            if self.accept("*"):
                return self._ended(Jump(token, "*", self.expression()))
            return self._ended(Jump(token, self.identifier().text))
        if self.accept("return", "break", "continue"):
            has_value = token.text == "return" and self.word != ";"
            value = self.expression() if has_value else None
            value = address_of(value) if value and self.returns_reference else value
            return self._ended(Jump(token, value=value))
        return self._ended(self.expression())

    def _for(self, token: Token) -> Syntax:
        self.expect("(")
        if self.starts_type():
            start = self._declaration()
        else:
            start = [] if self.accept(";") else [self._ended(self.expression())]
        test = None if self.word == ";" else self.expression()
        self.expect(";")
        step = None if self.word == ")" else self.expression()
        self.expect(")")
        return Repetition(token, start, test, step, self._body())
