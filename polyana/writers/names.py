"""Identifiers for names that may be any text, as close to the user's as a language allows."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Iterable

from polyana.ir.nodes import Loop, Program, nodes_in
from polyana.passes.normalize import fresh_name


def ascii_name(text: str) -> str:
    """Letters, digits and underscores, with no digit first.

    >>> [ascii_name(name) for name in ("größe", "A.shape[0]", "0", "x; exit(1)")]
    ['grosse', 'A_shape_0', 'v0', 'x_exit_1']
    """
    letters = unicodedata.normalize("NFKD", text.replace("ß", "ss"))
    plain = "".join(letter for letter in letters if not unicodedata.combining(letter))
    name = "_".join(re.findall(r"[A-Za-z0-9_]+", plain))
    return name if re.match(r"[A-Za-z_]", name) else f"v{name}"


class Identifiers:
    """Hands out distinct identifiers. `spell` turns any text into a well-formed one."""

    def __init__(
        self, reserved: Iterable[str] = (), spell: Callable[[str], str] = ascii_name
    ) -> None:
        self.taken, self.spell = set(reserved), spell

    def fresh(self, stem: str) -> str:
        name = fresh_name(self.spell(stem), self.taken)
        self.taken.add(name)
        return name


class Names:
    """An identifier for each parameter, array and index of a kernel.

    Names that are fine as they are have the first choice, and arguments come first among them.
    """

    def __init__(self, program: Program, identifiers: Identifiers) -> None:
        self.fresh = identifiers.fresh
        self.parameters: dict[str, str] = {}
        self.arrays: dict[str, str] = {}
        self.indices: dict[str, str] = {}
        shared = [array.name for array in program.arrays if array.storage == "argument"]
        local = [array.name for array in program.arrays if array.storage != "argument"]
        loops = dict.fromkeys(
            node.index for node in nodes_in(program.body) if isinstance(node, Loop)
        )
        wanted = [
            *((self.parameters, name) for name in program.parameters),
            *((self.arrays, name) for name in shared),
            *((self.indices, name) for name in loops),
            *((self.arrays, name) for name in local),
        ]
        for table, name in wanted:
            if identifiers.spell(name) == name and name not in identifiers.taken:
                table[name] = self.fresh(name)
        for table, name in wanted:
            if name not in table:
                table[name] = self.fresh(name)
