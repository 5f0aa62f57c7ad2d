"""What polyana knows of the C library, whose headers it does not read."""

from __future__ import annotations

import math
import sys

TYPEDEFS = {
    "unsigned long": "size_t uintptr_t uintmax_t uint64_t uint_fast32_t uint_fast64_t",
    "long": "ssize_t ptrdiff_t intptr_t intmax_t int64_t int_fast32_t int_fast64_t "
    "off_t clock_t time_t",
    "unsigned": "uint32_t uint",
    "int": "int32_t wchar_t pid_t clockid_t",
    "unsigned short": "uint16_t",
    "short": "int16_t",
    "unsigned char": "uint8_t",
    "signed char": "int8_t",
    "_Bool": "bool",
    "struct __library": "FILE va_list pthread_t pthread_mutex_t omp_lock_t",
}
EXTENSIONS = (
    "__attribute__(x)",
    "__declspec(x)",
    "__extension__",
    "__restrict restrict",
    "__restrict__ restrict",
    "__inline inline",
    "__inline__ inline",
    "__volatile__",
    "__STDC__ 1",
    "__STDC_VERSION__ 201112L",
)
"""Macro definitions that stand in for the compiler's own words."""

CONSTANTS: dict[str, tuple[int | float, str]] = {
    "true": (1, "int32"),
    "false": (0, "int32"),
    "NULL": (0, "int64"),
    "CHAR_BIT": (8, "int32"),
    "UCHAR_MAX": (255, "int32"),
    "SHRT_MAX": (2**15 - 1, "int32"),
    "SHRT_MIN": (-(2**15), "int32"),
    "INT_MAX": (2**31 - 1, "int32"),
    "INT_MIN": (-(2**31), "int32"),
    "INT32_MAX": (2**31 - 1, "int32"),
    "INT32_MIN": (-(2**31), "int32"),
    "UINT_MAX": (2**32 - 1, "uint32"),
    "LONG_MAX": (2**63 - 1, "int64"),
    "LONG_MIN": (-(2**63), "int64"),
    "RAND_MAX": (2**31 - 1, "int32"),
    "M_PI": (math.pi, "float64"),
    "M_PI_2": (math.pi / 2, "float64"),
    "M_PI_4": (math.pi / 4, "float64"),
    "M_E": (math.e, "float64"),
    "M_LN2": (math.log(2), "float64"),
    "M_SQRT2": (math.sqrt(2), "float64"),
    "M_SQRT1_2": (math.sqrt(0.5), "float64"),
    "HUGE_VAL": (math.inf, "float64"),
    "INFINITY": (math.inf, "float32"),
    "NAN": (math.nan, "float32"),
    "DBL_MAX": (sys.float_info.max, "float64"),
    "DBL_MIN": (sys.float_info.min, "float64"),
    "DBL_EPSILON": (sys.float_info.epsilon, "float64"),
    "FLT_MAX": ((2 - 2.0**-23) * 2.0**127, "float32"),
    "FLT_MIN": (2.0**-126, "float32"),
    "FLT_EPSILON": (2.0**-23, "float32"),
}
STREAMS = frozenset({"stdin", "stdout", "stderr"})
ALLOCATORS = frozenset(
    {"malloc", "calloc", "aligned_alloc", "alloca", "memalign", "_mm_malloc", "posix_memalign"}
)
OTHER_MATH = {
    name: count
    for count, names in enumerate(
        ("exp10 j0 j1 logb tgamma y0 y1", "fdim fmod ldexp nextafter remainder scalbn", "fma"), 1
    )
    for name in names.split()
}
"""Pure functions that the IR has no operation for, with the number of their arguments."""
CLASSIFIERS = frozenset({"fpclassify", "ilogb", "isfinite", "isinf", "isnormal", "signbit"})
"""Pure functions of one number that give an `int`."""
SELF_CONTAINED = frozenset(
    {"printf", "fprintf", "puts", "fputs", "putchar", "fflush", "rand", "drand48", "clock"}
)
"""They have effects, but change no variable of the program."""
NEVER_RETURN = frozenset({"exit", "_Exit", "abort", "longjmp"})
HEADERS = frozenset(
    f"{name}.h"
    for names in (
        "assert complex ctype errno fenv float inttypes limits locale math setjmp signal stdarg",
        "stdbool stddef stdint stdio stdlib string tgmath time",
        "fcntl malloc omp pthread sched strings unistd sys/resource sys/stat sys/time sys/types",
    )
    for name in names.split()
)
"""Nobody needs telling that one of these was not found."""
