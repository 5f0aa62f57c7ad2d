"""What the functions of the C library do, and stand-ins for code that includes no header."""

from __future__ import annotations

import math
import re
import sys
from functools import lru_cache

from polyana.ir.expressions import BINARY_MATH, UNARY_MATH


def _words(*lines: str) -> frozenset[str]:
    return frozenset(" ".join(lines).split())


OTHER_MATH = {
    name: count
    for count, names in enumerate(
        ("exp10 j0 j1 logb tgamma y0 y1", "fdim fmod ldexp nextafter remainder scalbn", "fma"), 1
    )
    for name in names.split()
}
"""Pure functions that the IR has no operation for, with the number of their arguments."""
MATH = dict.fromkeys([*UNARY_MATH, "fabs", "nearbyint"], 1) | dict.fromkeys(BINARY_MATH, 2)
MATH |= OTHER_MATH
TO_LONG = {"lround": "round", "llround": "round", "lrint": "rint", "llrint": "rint"}
ABSOLUTE = {"abs": "int32", "labs": "int64", "llabs": "int64"}
PURE = _words(
    "fpclassify ilogb isfinite isinf isnan isnormal signbit",
    "isalnum isalpha isblank iscntrl isdigit isgraph islower isprint ispunct isspace isupper",
    "isxdigit tolower toupper atof atoi atol memcmp strcmp strlen strncmp",
    "cabs cabsf carg cexp cexpf cimag cimagf conj conjf creal crealf csqrt",
    *(f"{name}{width}" for name in ("clz", "ctz", "ffs", "popcount") for width in ("", "l", "ll")),
)
"""They change nothing, and their value depends only on what they are given."""
PRINTING = _words("printf fprintf puts fputs putchar fflush fwrite perror assert")
"""They change the state of the world, but only read what they are given."""
SELF_CONTAINED = PRINTING | _words("rand drand48 clock scanf fscanf sprintf")
"""They change no global, which is known of others only if a standard header declares them."""
ALLOCATORS = _words("malloc calloc aligned_alloc alloca memalign _mm_malloc posix_memalign")
MEMORY = ALLOCATORS | _words("free _mm_free realloc memset memcpy memmove")
NEVER_RETURN = _words("exit _Exit _exit quick_exit abort longjmp trap unreachable")
HEADERS = frozenset(
    f"{name}.h"
    for name in _words(
        "assert complex ctype errno fenv float inttypes limits locale math setjmp signal stdarg",
        "stdbool stddef stdint stdio stdlib string tgmath time wchar",
        "fcntl malloc omp pthread sched strings unistd sys/resource sys/stat sys/time sys/types",
    )
)
"""They are the system's even in quotes, and test only the macros that are reserved for it."""
_FUNCTIONS = {*MATH, *TO_LONG, *ABSOLUTE, *PURE, *SELF_CONTAINED, *MEMORY, *NEVER_RETURN}
_FUNCTIONS |= {"min", "max", "va_arg", "offsetof"}


def is_function(name: str) -> bool:
    return name in _FUNCTIONS


_INTEGERS = {"8": "char", "16": "short", "32": "int", "64": "long", "ptr": "long", "max": "long"}
_TYPEDEFS = {
    "unsigned long": "size_t",
    "long": "ssize_t ptrdiff_t off_t clock_t time_t",
    "unsigned": "uint",
    "int": "wchar_t pid_t clockid_t",
    "_Bool": "bool",
    "struct __stream": "FILE",
    "struct __library": "va_list __builtin_va_list pthread_t pthread_mutex_t omp_lock_t",
    "__int128": "__int128_t __uint128_t",
}
_CONSTANTS: dict[str, dict[str, object]] = {
    "int": {"true": 1, "false": 0, "NULL": 0, "nullptr": 0, "CHAR_BIT": 8, "UCHAR_MAX": 255}
    | {"SHRT_MAX": 2**15 - 1, "SHRT_MIN": -(2**15), "RAND_MAX": 2**31 - 1}
    | {"INT_MAX": 2**31 - 1, "INT_MIN": -(2**31), "INT32_MAX": 2**31 - 1, "INT32_MIN": -(2**31)},
    "unsigned": {"UINT_MAX": 2**32 - 1},
    "long": {"LONG_MAX": 2**63 - 1, "LONG_MIN": f"{1 - 2**63} - 1"},
    "double": {"M_PI": math.pi, "M_PI_2": math.pi / 2, "M_PI_4": math.pi / 4, "M_E": math.e}
    | {"M_LN2": math.log(2), "M_SQRT2": math.sqrt(2), "M_SQRT1_2": math.sqrt(0.5)}
    | {"DBL_MAX": sys.float_info.max, "DBL_MIN": sys.float_info.min}
    | {"DBL_EPSILON": sys.float_info.epsilon, "HUGE_VAL": "__builtin_inf()"},
    "float": {"FLT_MAX": (2 - 2.0**-23) * 2.0**127, "FLT_MIN": 2.0**-126, "FLT_EPSILON": 2.0**-23}
    | {"INFINITY": "__builtin_inff()", "NAN": '__builtin_nanf("")'},
}


@lru_cache(maxsize=1024)
def stand_in(name: str) -> str:
    """A declaration of a common name of the library, for when no header has given one."""
    if found := re.fullmatch(r"(u?)int(_fast|_least)?(8|16|32|64|ptr|max)_t", name):
        base = "long" if found[2] == "_fast" and found[3] != "8" else _INTEGERS[found[3]]
        return f"typedef {'un' * len(found[1])}signed {base} {name};"
    for ctype, names in _TYPEDEFS.items():
        if name in names.split():
            return f"typedef {ctype} {name};"
    for ctype, values in _CONSTANTS.items():
        if name in values:
            return f"const {ctype} {name} = {values[name]};"
    return f"struct __stream *{name};" if name in ("stdin", "stdout", "stderr") else ""
