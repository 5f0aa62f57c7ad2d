"""C's types, the words that it keeps for itself, and macros for the operations that it lacks."""

from __future__ import annotations

import re

from polyana.errors import UnsupportedError
from polyana.ir.expressions import BINARY_MATH, UNARY_MATH
from polyana.writers.names import ascii_name

ALIGNMENT = 64
"""A cache line, and the widest vector, in bytes."""
_TYPES = {
    "bool": "_Bool",
    "int8": "signed char",
    "uint8": "unsigned char",
    "int16": "short",
    "uint16": "unsigned short",
    "int32": "int",
    "uint32": "unsigned",
    "int64": "long",
    "uint64": "unsigned long",
    "float16": "_Float16",
    "float32": "float",
    "float64": "double",
}

# The first five have the shapes that isl and Pluto use, which readers of C recognise.
MACROS = {
    "min": "(x, y) ((y) < (x) ? (y) : (x))",
    "max": "(x, y) ((y) > (x) ? (y) : (x))",
    "floord": "(n, d) ((n) < 0 ? -((-(n) + (d) - 1) / (d)) : (n) / (d))",
    "ceild": "(n, d) ((n) < 0 ? -(-(n) / (d)) : ((n) + (d) - 1) / (d))",
    "floormod": "(n, d) (((n) % (d) + (d)) % (d))",
    "any_floord": "(n, d) ((n) / (d) - ((n) % (d) != 0 && ((n) < 0) != ((d) < 0)))",
    "any_ceild": "(n, d) ((n) / (d) + ((n) % (d) != 0 && ((n) < 0) == ((d) < 0)))",
    "any_floormod": "(n, d) ((n) % (d) + ((n) % (d) != 0 && ((n) < 0) != ((d) < 0) ? (d) : 0))",
    "from_start": "(i) (assert((i) >= 0), (i))",
    "minimum": "(x, y) ((x) < (y) ? (x) : (y) < (x) || ((x) == (y) && (x)) ? (y) : -(-(x) - (y)))",
    "maximum": "(x, y) ((x) > (y) ? (x) : (y) > (x) || ((x) == (y) && (x)) ? (y) : (x) + (y))",
    "real_floord": "(q, r, d) ((q) - ((r) != 0 && ((r) < 0) != ((d) < 0)))",
    "real_floormod": (
        "(r, d) ((r) == 0 ? ((d) < 0 ? -0.0f : 0.0f) : ((r) < 0) != ((d) < 0) ? (r) + (d) : (r))"
    ),
}
"""The first divisions need a positive divisor; the real ones correct what `fmod` gives.

The sums in `minimum` and `maximum` pass on a NaN, and choose between zeros of two signs.
"""
AS_MACROS = ("min", "max", "minimum", "maximum", "floordiv", "ceildiv", "mod")

_KEYWORDS = """
    auto break case char const continue default do double else enum extern float for goto if
    inline int long register restrict return short signed sizeof static struct switch typedef
    union unsigned void volatile while asm typeof bool true false nullptr constexpr alignas
    alignof static_assert thread_local typeof_unqual defined
"""
_PREDEFINED = """
    linux unix assert NULL NAN INFINITY HUGE_VAL HUGE_VALF HUGE_VALL MAXFLOAT RAND_MAX MB_CUR_MAX
    EXIT_SUCCESS EXIT_FAILURE BIG_ENDIAN LITTLE_ENDIAN BYTE_ORDER math_errhandling
"""
_MATH = UNARY_MATH | BINARY_MATH | {"fabs", "fmod"}
OTHER_MATH = frozenset(
    name + suffix
    for name in ("tgamma", "fmod", "remainder", "fdim", "nextafter", "fma")
    for suffix in ("", "f")
)
"""Pure functions of `math.h` that the IR holds as opaque operations."""
RESERVED = frozenset(_KEYWORDS.split() + _PREDEFINED.split())
"""No variable may have these names."""
_LIBRARY = """
    main abs labs llabs div ldiv exit abort atexit free malloc calloc realloc alloca rand srand
    random qsort bsearch system getenv atoi atol atof select pselect index rindex printf puts
    memcpy memmove memset memcmp strlen strcpy strcmp isnan isinf isfinite isnormal signbit
    signgam fpclassify size_t wchar_t float_t double_t div_t uint ulong ushort aligned_alloc
"""
_MORE_MATH = """
    gamma lgamma tgamma j0 j1 jn y0 y1 yn fma fdim frexp ldexp modf logb ilogb scalb scalbn nan
    remainder remquo drem nearbyint lrint lround nextafter significand finite exp10 conj
"""
LIBRARY = frozenset(_LIBRARY.split()) | {
    name + suffix for name in _MATH | set(_MORE_MATH.split()) for suffix in ("", "f", "l")
}
"""A variable may hide these, but a function of ours may not redefine them."""


def c_type(dtype: str | None) -> str:
    if dtype not in _TYPES:
        raise UnsupportedError(f"C has no type for {dtype}")
    return _TYPES[dtype]


def c_name(text: str) -> str:
    """An identifier outside the families that compilers and `math.h` keep."""
    name = ascii_name(text)
    kept = r"__|_[A-Z]|FP_[A-Z]{3}|MATH_ERR|M_(E|PI|PI_\d|\d_\w*PI|L[NO][G\d]\w*|SQRT\w+)$"
    return f"v{name}" if re.match(kept, name) else name
