"""Parses expressions."""

from __future__ import annotations

from polyana.readers.c import library
from polyana.readers.c.syntax.conditions import PRECEDENCE
from polyana.readers.c.syntax.cursor import is_identifier
from polyana.readers.c.syntax.declarators import Declarators
from polyana.readers.c.syntax.tree import (
    UNDECLARED,
    Assignment,
    Binary,
    Braces,
    Call,
    Choice,
    Compound,
    Constant,
    Conversion,
    CType,
    Declaration,
    Designated,
    Member,
    Name,
    Signature,
    SizeOf,
    Special,
    Symbol,
    Syntax,
    Token,
    TypeOf,
    Unary,
    address_of,
    as_place,
    is_reference,
    symbol_of,
)

_ASSIGNMENTS = {f"{sign}=": sign for sign in ("", *"+-*/%&|^", "<<", ">>")}
_CLOSERS = frozenset("]);")
_POSTFIXES = frozenset({"[", ".", "->", "++", "--", "("})
_CASTS = ("static_cast", "reinterpret_cast", "const_cast")
_OF_TYPES = ("alignof", "offsetof", "__builtin_offsetof", "__builtin_types_compatible_p")
_WITH_TYPES = ("_Generic", "va_arg", "__builtin_va_arg", "__builtin_convertvector")


class Expressions(Declarators):
    def compound(self) -> Compound:
        raise NotImplementedError

    def expression(self) -> Syntax:
        if self.peek() in _CLOSERS and (node := self._plain_operand()):
            return node
        node = self.assignment()
        while self.accept(","):
            node = Binary(node.token, ",", node, self.assignment())
        return node

    def assignment(self) -> Syntax:
        node = self.conditional()
        if self.word in _ASSIGNMENTS:
            sign = _ASSIGNMENTS[self.next().text]
            return Assignment(node.token, sign, as_place(node), self.assignment())
        return node

    def conditional(self) -> Syntax:
        test = self._operation(0)
        if not self.accept("?"):
            return test
        token = test.token
        if self.accept(":"):  # GNU's `a ?: b` evaluates `a` once
            saving, saved = _temporary(token, TypeOf(test, decays=True), test)
            return Compound(token, [saving, Choice(token, saved, saved, self.conditional())])
        then, is_cpp = self.expression(), self.source.is_cpp
        self.expect(":")
        return Choice(token, test, then, self.assignment() if is_cpp else self.conditional())

    def initialiser(self) -> Syntax:
        token = self.token
        if not self.accept("{"):
            return self.assignment()
        items = []
        while not self.accept("}"):
            items.append(self._designated())
            if self.word != "}":
                self.expect(",")
        return Braces(token, items)

    def _designated(self) -> Syntax:
        token = self.token
        key: str | Syntax
        if self.accept("."):
            key = self.identifier().text
        elif self.accept("["):
            key = self.conditional()
            if self.accept("..."):
                key = Special(token, "a range in an initialiser", [key, self.conditional()])
            self.expect("]")
        else:
            return self.initialiser()
        return Designated(
            token, key, self.initialiser() if self.accept("=") else self._designated()
        )

    def _operation(self, level: int) -> Syntax:
        left = self._unary()
        while PRECEDENCE.get(self.tokens[self.at].text, -1) >= level:
            sign = self.next().text
            left = Binary(left.token, sign, left, self._operation(PRECEDENCE[sign] + 1))
        return left

    def _plain_operand(self) -> Syntax | None:
        """`_primary` of the common cases: plain digits, and a variable that is in scope."""
        token = self.tokens[self.at]
        if token.text.isdigit():
            self.at += 1
            return Constant(token, token.text)
        for scope in reversed(self.scopes):
            if symbol := scope.get(token.text):
                is_variable = symbol.kind in ("local", "argument", "global")
                if not is_variable or is_reference(symbol.ctype) or self.peek() in ("(", "::"):
                    return None
                self.at += 1
                return Name(token, symbol)
        return None

    def _unary(self) -> Syntax:
        if node := self._plain_operand():
            return self._postfix(node)
        token = self.token
        if self.accept("++", "--"):
            return Assignment(token, token.text[0], as_place(self._unary()), Constant(token, "1"))
        if self.accept("&"):
            return address_of(self._unary())
        if self.accept("+", "-", "!", "~", "*"):
            return Unary(token, token.text, self._unary())
        if self.accept("__real__", "__imag__"):
            return Special(token, token.text, [Unary(token, "&", self._unary())])
        if self.accept("&&"):
            return Special(token, f"the address of the label {self.identifier().text}", [])
        if self.accept("sizeof"):
            return SizeOf(token, self._parenthesised_type() or TypeOf(self._unary()))
        if (ctype := self._parenthesised_type()) is None:
            return self._postfix(self._primary())
        if self.word != "{":
            return Conversion(token, ctype, self._unary())
        return self._postfix(Compound(token, [*_temporary(token, ctype, self.initialiser())]))

    def _parenthesised_type(self) -> CType | None:
        if self.word != "(" or not self.starts_type(1):
            return None
        start = self.at
        self.next()
        is_conversion = self.peek() == "(" and self.peek(2) not in ("*", "&")  # `(double(n) / 2)`
        if is_conversion and self.word not in ("typeof", "decltype", "__attribute__", "_Atomic"):
            self.at = start
            return None
        ctype = self.type_name()
        self.expect(")")
        return ctype

    def _postfix(self, node: Syntax) -> Syntax:
        token = node.token
        while (word := self.tokens[self.at].text) in _POSTFIXES:
            if self.accept("["):
                node = Binary(token, "[]", node, self.expression())
                self.expect("]")
            elif self.accept(".", "->"):
                record = as_place(node) if self.source.is_cpp else node
                record = record if word == "." else Unary(token, "*", node)
                node = Member(token, record, self.identifier().text)
            elif self.accept("++", "--"):
                node = Assignment(token, word[0], as_place(node), Constant(token, "1"), True)
            elif self.accept("("):
                node = self._call(node)
        return node

    def _call(self, callee: Syntax) -> Syntax:
        arguments = []
        while not self.accept(")"):
            arguments.append(self.assignment())
            if self.word != ")" and not self.accept(","):
                raise self.missing(")")
        symbol, token = symbol_of(callee), callee.token
        if not (symbol and isinstance(symbol.ctype, Signature)):
            return Call(token, callee, arguments)
        parameters = symbol.ctype.parameters
        arguments += [x.initial for x in parameters[len(arguments) :] if x.initial]
        for at, (parameter, argument) in enumerate(zip(parameters, arguments)):
            if is_reference(parameter.ctype):
                arguments[at] = address_of(argument)
        call = Call(token, callee, arguments)
        return Unary(token, "*", call) if is_reference(symbol.ctype.result) else call

    def _primary(self) -> Syntax:
        token, word = self.token, self.word
        if self.accept("("):
            node = self.compound() if self.word == "{" else self.expression()
            self.expect(")")
            return node
        if word.endswith('"') and len(word) > 1:
            pieces = []
            while self.word.endswith('"'):
                pieces.append(self.next().text)
            return Constant(token, " ".join(pieces))
        if word.removeprefix(".")[:1].isdigit() or (len(word) > 1 and word.endswith("'")):
            return Constant(self.next(), word)
        if word == "[" and self.source.is_cpp:
            raise self.refuse_cpp("a lambda")
        if self.accept("::") and any(self.word in scope for scope in self.scopes[1:]):
            raise self.refuse_cpp(f"::{self.word} beside a local of that name")
        if not is_identifier(self.word):
            raise self.unexpected()
        if (
            self.peek(3 if self.peek() == "::" else 1) == "(" and self.starts_type()
        ):  # C++'s `double(n)`
            return Conversion(token, self.specifiers().ctype, self._primary())
        if self.accept(*_CASTS):
            self.expect("<")
            ctype = self.type_name()
            self.expect(">")
            return Conversion(token, ctype, self._primary())
        if self.word in (*_OF_TYPES, *_WITH_TYPES) and self.peek() == "(":
            return self.special()
        return self._name()

    def special(self) -> Special:
        """A word and a bracket that is not parsed. It may change any variable that it names."""
        token = self.next()
        while self.accept("volatile", "inline"):
            pass
        words = self.skip_group()
        symbols = [self.find(x) for x in words if is_identifier(x) and token.text not in _OF_TYPES]
        names = [Name(token, x) for x in symbols if x and x.kind not in ("type", "enumerator")]
        return Special(token, token.text, [Unary(token, "&", name) for name in names])

    def _name(self) -> Syntax:
        is_standard = self.word == "std" and self.peek() == "::"
        self.at += 2 * is_standard
        token, name = self.token, self.word
        symbol = self.find(name)
        if is_standard and name in ("min", "max") and self.peek() == "<":
            return self._typed_extreme()
        if is_standard and library.is_function(name):
            name = f"std::{name}"
            symbol = self.scopes[0].get(name)
        elif symbol is None:
            self.check_not_cpp("std::" * is_standard)
        elif symbol.kind == "type":
            raise self.unexpected()
        self.identifier()
        if symbol is None:
            if name in ("__func__", "__FUNCTION__", "__PRETTY_FUNCTION__"):
                return Constant(token, name)
            symbol = self.scopes[0][name] = Symbol(name, UNDECLARED, token, "undeclared")
        node = Name(token, symbol)
        return Unary(token, "*", node) if is_reference(symbol.ctype) else node

    def _typed_extreme(self) -> Syntax:
        """`std::min<long>(a, b)`."""
        token = self.next()
        self.expect("<")
        ctype = self.type_name()
        self.expect(">")
        self.expect("(")
        call = self._call(
            Name(token, Symbol(f"std::{token.text}", UNDECLARED, token, "undeclared"))
        )
        assert isinstance(call, Call)
        return Call(token, call.callee, [Conversion(token, ctype, x) for x in call.arguments])


def _temporary(token: Token, ctype: CType, value: Syntax) -> tuple[Declaration, Name]:
    symbol = Symbol("value", ctype, token, "local", initial=value)
    return Declaration(token, symbol, value), Name(token, symbol)
