"""C's pointers, structs, jumps, calls and memory functions in random kernels."""

from tests.random_programs.writer import C_TYPES, OFFSET, construct


def counted(w, index):
    return f"int {index} = {w.pick(0, 1, 'm')}; {index} < {w.pick('n', 'n', 5)}; {index}++"


@construct(0.6, ["c"])
def walking_pointer(w):
    array, p, i = w.pick(*"BC"), w.fresh("p"), w.new_index()
    start = w.pick(f"{array} + {OFFSET}", f"&{w.cell(array)}" if not w.indices else f"&{array}[40]")
    head = [f"{C_TYPES[w.dtypes[array]]} *{p} = {start};"]
    value = w.pick(w.integer(), f"{p}[-1] + 1", f"*({array} + {OFFSET} + {i})")
    if w.chance(0.3):
        return head + w.suite("for", f"; {p} < {array} + {OFFSET} + n; {p}++", [f"*{p} += 3;"])
    body = w.pick([f"*{p} = {value};", f"{p} += 2;"], [f"*{p}++ += {i};"], [f"*--{p} ^= 5;"])
    return head + w.suite("for", counted(w, i), body)


@construct(0.6, ["c"])
def counter(w):
    k, i = w.fresh("k"), w.new_index()
    store = [f"B[{k}++] = C[{i} + {OFFSET}] + {i};"]
    body = w.suite("if", w.condition(), store) if w.chance(0.3) else store
    header = counted(w, i) + w.pick("", f", {k} += 2")
    return [f"int {k} = {OFFSET};", *w.suite("for", header, body), f"C[1] = {k};"]


@construct(0.6, ["c"])
def while_loop(w):
    if not w.may_nest:
        return None
    i = w.new_index()
    start, body = [f"int {i} = {w.pick(0, 'm')};"], [*w.block(i), f"{i} += {w.pick(1, 2)};"]
    if w.chance(0.3):
        return [*start, *w.suite("do", "", body), f"while ({i} < n);"]
    return start + w.suite("while", f"{i} < n", body)


@construct(0.8, ["c"])
def jump(w):
    if not w.may_nest:
        return None
    i, label = w.new_index(), w.fresh("label")
    w.indices.append(i)
    test = w.condition()
    w.indices.pop()
    way = w.pick("break;", "continue;", "return;", f"goto {label};", f"goto {label};")
    body = [f"if ({test}) {way}", "{", *w.block(i), "}"]
    inside = w.chance(0.5)
    return w.suite("for", counted(w, i), body + [f"{label}: ;"] * inside) + [f"{label}: ;"] * (
        not inside
    )


@construct(0.4, ["c"])
def switch(w):
    lines = []
    for label in w.rng.sample(["case 0", "case 1", "case 2 ... 4", "default"], 3):
        lines += [f"{label}: {w.cell()} = {w.integer()};"] + ["break;"] * w.chance(0.6)
    return w.suite("switch", w.pick(w.affine(), f"{w.cell()} % 4"), lines)


@construct(0.4, ["c"])
def named_step(w):
    if not w.may_nest:
        return None
    i = w.new_index()
    return w.suite("if", "m > 0", w.suite("for", f"int {i} = 0; {i} < n; {i} += m", w.block(i)))


@construct(0.6, ["c"])
def inlined_call(w):
    name, cell = w.fresh("helper"), C_TYPES[w.dtypes["B"]]
    modern, old = f"({cell} *to, {cell} *from, int k)", f"(to, from, k) {cell} *to, *from;"
    body = "if (k > 6) return 0; for (int t = 0; t < k; t++) to[t] += from[t]; return k;"
    w.head += [f"static int {name}{w.pick(modern, old)} {{ {body} }}"]
    return [f"C[2] = {name}(B + {OFFSET}, &B[{OFFSET + w.pick(-1, 1, 20)}], {w.pick('n', 'm')});"]


@construct(0.5, ["c"])
def struct(w):
    kind, t, u = w.pick("struct", "struct", "union"), w.fresh("t"), w.fresh("u")
    w.head += [f"{kind} {t} {{ long a, b; }};"]
    lines = [f"{kind} {t} {t}[2], *{u} = {t} + 1;", f"{t}[1].a = {w.integer()};"]
    return [*lines, f"{u}->b = {w.integer()};", f"{w.cell()} = {u}->a - {t}[1].b;"]


@construct(0.5, ["c"])
def memory(w):
    w.head += ["#include <stdlib.h>", "#include <string.h>"]
    t, count = w.fresh("t"), w.pick(3, "(n + 2)")
    allocation = w.pick(f"malloc({count} * sizeof *B)", f"calloc({count}, sizeof *B)")
    filling = w.pick(f"memcpy({t}, B + {OFFSET}", f"memset({t}, 1")
    return [
        f"__typeof__(B[0]) *{t} = {allocation};",
        f"{filling}, {count} * sizeof *{t});",
        f"memset(C + {OFFSET}, 0, sizeof(C[0]) * {count});",
        f"{w.cell()} = ({{ long v = {t}[0]; v % 9 ?: 4; }});",
        f"free({t});",
    ]
