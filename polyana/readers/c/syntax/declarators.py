"""Parses types and declarations, with GNU's attributes and C++'s references."""

from __future__ import annotations

from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field

from polyana.errors import SourceError
from polyana.readers.c.syntax.cursor import Cursor, is_identifier
from polyana.readers.c.syntax.tree import (
    INT,
    VOID,
    ArrayOf,
    Binary,
    Braces,
    Call,
    Choice,
    Constant,
    CType,
    Foreign,
    Name,
    PointerTo,
    Record,
    Scalar,
    Signature,
    Symbol,
    Syntax,
    Token,
    TypeOf,
    address_of,
    descendants,
    is_plain,
    is_reference,
)

_QUALIFIERS = frozenset(
    {"const", "volatile", "restrict", "_Atomic", "_Nonnull", "_Nullable", "__cdecl", "__stdcall"}
    | {"typedef", "extern", "static", "auto", "register", "inline", "_Noreturn"}
    | {"_Thread_local", "__thread", "__forceinline", "__label__"}
)
_LATER_QUALIFIERS = ("constexpr", "thread_local")  # before C23, these were ordinary names
_ATTRIBUTES = ("__attribute__", "__declspec", "_Alignas", "alignas", "asm")
_FLOATS = {"float": "float32", "double": "float64", "_Float32": "float32", "_Float64": "float64"}
_RARE = ("_Complex", "__int128", "_Float16", "_Float128", "__float128", "_Float32x", "_Float64x")
_TYPE_WORDS = frozenset({"void", "char", "short", "int", "long", "signed", "unsigned", "_Bool"})
_TYPE_WORDS |= {*_FLOATS, *_RARE}
_STARTS = _QUALIFIERS | _TYPE_WORDS | {"struct", "union", "enum", "__auto_type", *_ATTRIBUTES[:3]}
_TYPEOF = ("typeof", "typeof_unqual", "decltype")
_AUTO = TypeOf(None, decays=True)


@dataclass
class Specifiers:
    ctype: CType = INT
    words: set[str] = field(default_factory=set)
    """Qualifiers, storage classes and the names of attributes."""


class Declarators(Cursor):
    packs_structs = False

    def expression(self) -> Syntax:
        raise NotImplementedError

    def assignment(self) -> Syntax:
        raise NotImplementedError

    def conditional(self) -> Syntax:
        raise NotImplementedError

    def initialiser(self) -> Syntax:
        raise NotImplementedError

    def starts_type(self, ahead: int = 0) -> bool:
        word = self.peek(ahead)
        if word == "std" and self.peek(ahead + 1) == "::":
            word = self.peek(ahead + 2)
        if word in _STARTS or not is_identifier(word):
            return word in _STARTS
        if symbol := self.find(word):
            return symbol.kind == "type"
        return word in (*_TYPEOF, *_LATER_QUALIFIERS, "alignas") or self._is_foreign_type(ahead)

    def _is_foreign_type(self, ahead: int) -> bool:
        """Whether a name that nothing declares stands where only a type can."""
        if is_identifier(self.peek(ahead + 1)):  # on the next line, a `;` is more likely missing
            first, second = self.tokens[self.at + ahead : self.at + ahead + 2]
            return first.location == second.location or bool(self.source.unread)
        if not self.source.unread:
            return False
        stars = next(n for n in range(9) if self.peek(ahead + n + 1) != "*" or n == 8)
        following, then = self.peek(ahead + stars + 1), self.peek(ahead + stars + 2)
        if ahead or self.tokens[self.at - 1].text == "(":
            if following == ")" and not stars:  # a cast, if an operand follows
                return is_identifier(then) or then[0].isdigit()
            return bool(stars) and (following in (")", ",") or not ahead)
        return bool(stars) and is_identifier(following) and then in (*"=;,[()",)

    def attributes(self) -> set[str]:
        words: set[str] = set()
        while True:
            if self.word in _ATTRIBUTES and self.peek() == "(":
                words.add(self.next().text)
            elif self.word != "[" or self.peek() != "[":
                return words
            words.update(f"[{word.strip('_')}]" for word in self.skip_group())

    def specifiers(self) -> Specifiers:
        found, basic = Specifiers(), []
        named: CType | None = None
        while True:
            found.words |= self.attributes()
            word = self.word
            if word == "_Atomic" and self.peek() == "(":
                self.next()
                named = self._type_operand()
            elif word in _QUALIFIERS or (word in _LATER_QUALIFIERS and self.starts_type(1)):
                found.words.add(self.next().text.replace("constexpr", "const"))
            elif word in _TYPE_WORDS:
                basic.append(self.next().text)
            elif named or basic or not self._names_type(found):
                break
            else:
                named = self._named_type()
        deduced = "auto" in found.words and not basic
        found.ctype = named or (_AUTO if deduced else _basic_type(basic))
        return found

    def _names_type(self, found: Specifiers) -> bool:
        if self.starts_type():
            return True
        is_new = is_identifier(self.word) and not self.find(self.word)
        return is_new and (self.peek() in ("*", "&", "::", "<") or self.peek() in _QUALIFIERS)

    def _named_type(self) -> CType:
        if self.word in ("struct", "union", "enum"):
            return self._tagged()
        if self.word in _TYPEOF and self.peek() == "(":
            self.next()
            return self._type_operand()
        if self.accept("__auto_type"):
            return _AUTO
        prefix = ""
        while self.peek() == "::":
            prefix += self.next().text + self.next().text
        symbol = self.find(self.word) if prefix in ("", "std::") else None
        if symbol and symbol.kind == "type":
            self.next()
            return _readable(symbol.ctype)
        self.check_not_cpp(prefix)
        if not self.source.unread:
            raise self.error(f"the type '{self.word}' is not declared", "include its header")
        return Foreign(self.next().text, is_missing=True)

    def check_not_cpp(self, prefix: str = "") -> None:
        """Refuse the undeclared name at the cursor, if C++ gives it a meaning."""
        word, following = self.word, self.peek()
        if word in ("template", "class", "new", "delete", "throw", "try", "operator", "virtual"):
            if following not in ("=", ";", ",", ")") and (self.source.is_cpp or following != "["):
                raise self.refuse_cpp(f"'{word}'")
        elif prefix or following == "::":
            raise self.refuse_cpp(prefix + word if prefix else word + "::" + self.peek(2))
        elif self.source.is_cpp and word in ("vector", "string", "array", "cout", "cerr", "this"):
            raise self.refuse_cpp(f"'{word}'")

    def _type_operand(self) -> CType:
        self.expect("(")
        ctype = self.type_name() if self.starts_type() else TypeOf(self.expression())
        self.expect(")")
        return ctype

    def type_name(self) -> CType:
        return self.declarator(self.specifiers())[1]

    def _tagged(self) -> CType:
        token, attributes = self.next(), self.attributes()
        if token.text == "enum" and self.word == "class":
            raise self.refuse_cpp("'enum class'")
        name = self.next().text if is_identifier(self.word) else ""
        tag = f"{token.text} {name}"
        declares = self.word in ("{", ";")
        symbol = (self.scopes[-1].get(tag) if declares else self.find(tag)) if name else None
        if symbol is None:
            fresh = INT if token.text == "enum" else Record(token.text == "union")
            symbol = self.scopes[-1][tag] = Symbol(name, fresh, token, "type")
        if token.text == "enum" and self.word == ":" and self.starts_type(1) and self.next():
            symbol.ctype = self.specifiers().ctype
        elif self.word == ":" and self.source.is_cpp and self.peek() == "public":
            raise self.refuse_cpp("inheritance")
        if self.source.is_cpp and name:
            self.scopes[-1].setdefault(name, symbol)
        if self.accept("{"):
            if isinstance(symbol.ctype, Record):
                try:
                    self._members(symbol.ctype)
                except SourceError as error:
                    symbol.ctype.error = error if self.source.is_cpp else None
                    raise
                if attributes | self.attributes() or self.packs_structs:
                    symbol.ctype.has_natural_layout = False
            elif self._enumerators() and symbol.ctype is INT:
                symbol.ctype = Scalar("uint32")  # as gcc and clang have it
        return _readable(symbol.ctype)

    def _members(self, record: Record) -> None:
        while not self.accept("}"):
            if self.accept(";") or self.static_assertion():
                continue
            specifiers = self.specifiers()
            while True:
                name, ctype = self.declarator(specifiers)
                if isinstance(ctype, Signature) or self.word == "~":
                    raise self.refuse_cpp("a member function")
                if is_reference(ctype) or "static" in specifiers.words:
                    raise self.refuse_cpp("a member that is static or a reference")
                if self.accept(":") and self.conditional():
                    ctype, record.has_natural_layout = Scalar("int64", "bit-field"), False
                if self.attributes() or specifiers.words & {*_ATTRIBUTES}:
                    record.has_natural_layout = False
                record.members[name.text if name else str(len(record.members))] = ctype
                if not self.accept(","):
                    break
            if self.word in ("=", "{"):
                raise self.refuse_cpp("a default value for a member")
            self.expect(";")

    def _enumerators(self) -> bool:
        """Declare them, and say whether none is written with a minus sign."""
        base: Syntax = Constant(self.token, "0")
        offset, is_unsigned = 0, not self.source.is_cpp
        while not self.accept("}"):
            token = self.identifier()
            self.attributes()
            if self.accept("="):
                base, offset = self.conditional(), 0
                is_unsigned &= not _may_be_negative(base)
            value = Binary(token, "+", base, Constant(token, str(offset)))
            self.scopes[-1][token.text] = Symbol(token.text, INT, token, "enumerator", True, value)
            offset += 1
            if self.word != "}":
                self.expect(",")
        return is_unsigned

    def static_assertion(self) -> bool:
        found = self.accept("_Static_assert", "static_assert")
        if found:
            self.skip_group()
        return found

    def declarator(self, specifiers: Specifiers) -> tuple[Token | None, CType]:
        name, derive = self._derivation()
        attributes = specifiers.words | self.attributes()
        if attributes & {"[vector_size]", "[ext_vector_type]", "[mode]"}:
            return name, derive(Foreign("vector"))
        return name, derive(specifiers.ctype)

    def _derivation(self) -> tuple[Token | None, Callable[[CType], CType]]:
        """The name, and how its type is made from the type of the specifiers."""
        references = []
        while self.word in ("*", "&", "&&"):
            references.append(self.next().text != "*")
            while self.accept(*_QUALIFIERS) or self.attributes():
                pass
        name, inner = None, None
        if self.word == "(" and self._starts_inner_declarator():
            self.next()
            self.attributes()
            name, inner = self._derivation()
            self.expect(")")
        elif is_identifier(self.word) and self.word not in _STARTS:
            if self.peek() == "::" or (self.word == "operator" and self.source.is_cpp):
                self.check_not_cpp()
            name = self.next()
        suffixes = []
        while self.word == "(" or (self.word == "[" and self.peek() != "["):
            if name and self._starts_direct_value():
                break
            suffixes.append(self._suffix())

        def derive(ctype: CType) -> CType:
            for refers in references:
                ctype = PointerTo(ctype, refers)
            for suffix in reversed(suffixes):
                ctype = suffix(ctype)
            return inner(ctype) if inner else ctype

        return name, derive

    def _starts_direct_value(self) -> bool:
        """As in C++'s `int k(3)`."""
        if not self.source.is_cpp or self.word != "(":
            return False
        word = self.peek()
        symbol = self.find(word) if is_identifier(word) else None
        return word[0] in "-.0123456789" and word != "..." if not symbol else symbol.kind != "type"

    def _starts_inner_declarator(self) -> bool:
        word = self.peek()
        if word in ("*", "&", "(", "__attribute__"):
            return True
        return is_identifier(word) and not self.starts_type(1)

    def _suffix(self) -> Callable[[CType], CType]:
        if self.accept("["):
            while self.accept(*_QUALIFIERS) or (self.peek() == "]" and self.accept("*")):
                pass
            size = None if self.word == "]" else self.assignment()
            self.expect("]")
            return lambda element: ArrayOf(element, size)
        self.expect("(")
        parameters: list[Symbol] = []
        with self.scope():
            while self.word not in (")", "..."):
                parameters += self._parameter()
                if self.word != ")":
                    self.expect(",")
        is_variadic = self.accept("...")
        self.expect(")")
        self.accept("noexcept")
        return lambda result: Signature(result, tuple(parameters), is_variadic)

    def _parameter(self) -> list[Symbol]:
        start = self.token
        if not is_identifier(start.text) and start.text != "[":
            raise self.unexpected()
        name, ctype = self.declarator(self.specifiers())
        if ctype == VOID:
            return []
        symbol = Symbol(name.text if name else "", ctype, name or start, "argument")
        if self.accept("="):
            symbol.initial = self.assignment()
        self.scopes[-1][symbol.name] = symbol
        return [symbol]

    def declare(self, name: Token, ctype: CType, specifiers: Specifiers) -> Symbol:
        """Enter one declarator, and read its initialiser."""
        words, text = specifiers.words, name.text
        if "typedef" in words:
            symbol = Symbol(text, ctype, name, "type")
        elif len(self.scopes) == 1 or "extern" in words or isinstance(ctype, Signature):
            # However often and wherever it is declared, it is one variable.
            symbol = self.scopes[0].get(text) or Symbol(text, ctype, name, "global")
            if symbol.kind != "global":
                symbol = Symbol(text, ctype, name, "global")
            elif not (isinstance(ctype, ArrayOf) and ctype.size is None):
                symbol.ctype = ctype
            self.scopes[0][text] = symbol
        else:
            symbol = Symbol(text, ctype, name, "static" if "static" in words else "local")
        self.scopes[-1][text] = symbol
        symbol.is_const = "const" in words and "volatile" not in words
        if self.accept("=") or (self.word in ("{", "(") and not isinstance(ctype, Signature)):
            symbol.initial = value = self.initialiser()
            if is_reference(ctype):
                symbol.initial = address_of(_as_choice(value))
            if specifiers.ctype is _AUTO:
                referring = PointerTo(TypeOf(value), True)
                symbol.ctype = referring if is_reference(ctype) else TypeOf(value, decays=True)
        return symbol


def _readable(ctype: CType) -> CType:
    if isinstance(ctype, Record) and ctype.error:
        raise copy(ctype.error)
    return ctype


def _as_choice(value: Syntax) -> Syntax:
    """`std::min` and `std::max` give one of their arguments, and a reference goes on seeing it."""
    match value:
        case Braces(items=[item]):
            return _as_choice(item)
        case Call(callee=Name(token=token, symbol=symbol), arguments=[a, b]) if is_plain(a, b):
            if token.text in ("min", "max") and symbol.kind == "undeclared":
                return Choice(token, Binary(token, ">" if token.text == "min" else "<", a, b), b, a)
    return value


def _basic_type(words: list[str]) -> CType:
    kinds = set(words) - {"signed", "unsigned", "int"}
    if kinds == {"void"}:
        return VOID
    if len(kinds) == 1 and (dtype := {**_FLOATS, "_Bool": "bool"}.get(words[0])):
        return Scalar(dtype)
    if bits := {"": 32, "char": 8, "short": 16, "long": 64}.get("".join(kinds)):
        return Scalar(f"{'u' * ('unsigned' in words)}int{bits}")
    return Scalar("int64" if "__int128" in kinds else "float64", " ".join(words))


def _may_be_negative(value: Syntax) -> bool:
    return any(
        getattr(part, "sign", "") in ("-", "~")
        or (isinstance(part, Name) and getattr(part.symbol.initial, "sign", "") != "+")
        for part in descendants(value)
    )
