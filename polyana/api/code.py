"""Running and printing kernels. The writers and the runtime load on first use."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

from polyana.affine.expr import integer
from polyana.api.base import KernelBase
from polyana.errors import InvalidArgumentError
from polyana.ir.nodes import Program

if TYPE_CHECKING:
    from polyana.runtime.report import Verification


class KernelCode(KernelBase):
    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        """Interpret the kernel in place on NumPy arrays, and return what it returns.

        Arguments go in the function's order or by name. Shapes supply the parameters they can.
        """
        from polyana.runtime.arguments import call
        from polyana.runtime.interpreter import interpret

        return call(interpret, self._program, args, kwargs)

    __call__ = run

    def compile(self, openmp: bool = False, flags: Sequence[str] = ("-O3",)) -> Callable[..., Any]:
        """A function that does what `run` does, as C that is compiled when it is first called.

        With `openmp`, loops marked parallel run on several threads. `flags` go to the compiler.
        The function can be pickled, and its code is cached on disk.
        """
        from polyana.runtime.compiled import CompiledKernel

        if isinstance(flags, str) or not all(isinstance(flag, str) for flag in flags):
            raise InvalidArgumentError(f"flags must be a list of strings, not {flags!r}")
        return CompiledKernel(self._program, (*flags, "-fopenmp") if openmp else tuple(flags))

    def to_c(self, openmp: bool = True, dtypes: Mapping[str, Any] | None = None) -> str:
        """A self-contained C99 function. With `openmp`, loops marked parallel get a pragma.

        `dtypes` gives types to a Python kernel's arrays, which are otherwise `float64`.
        """
        from polyana.writers.c import to_c

        return to_c(self._typed(dtypes), openmp)

    def to_python(self) -> str:
        """A module that defines a function with the same name and arguments."""
        from polyana.writers.python import to_python

        return to_python(self._program)

    def to_mlir(self, dtypes: Mapping[str, Any] | None = None) -> str:
        """A function in MLIR's affine dialect. `dtypes` is as for `to_c`."""
        from polyana.writers.mlir import to_mlir

        return to_mlir(self._typed(dtypes))

    def to_openscop(self) -> str:
        """The kernel in OpenScop, for Pluto, CLooG or Candl. Its order gives the scatterings.

        A loop whose bounds are not affine raises UnsupportedError.

        >>> import polyana as pa
        >>> k = pa.loads("void f(int n, double *A) { for (int i = 0; i < n; i++) A[i] = 0; }")
        >>> pa.loads(k.to_openscop(), format="openscop").loop("i").parallel
        True
        """
        from polyana.openscop.writing import to_openscop

        return to_openscop(self._program)

    def _typed(self, dtypes: Mapping[str, Any] | None) -> Program:
        from polyana.passes.inference import with_types

        if dtypes is not None and not isinstance(dtypes, Mapping):
            raise InvalidArgumentError(f"dtypes must map names to types, not {dtypes!r}")
        return with_types(self._program, dtypes) if dtypes else self._program


def verify(
    first: KernelBase,
    second: KernelBase,
    values: Mapping[str, float] | None = None,
    /,
    *,
    seed: int = 0,
    tolerance: float | None = None,
    compiled: bool | None = None,
    layouts: Mapping[str, Callable[[Any], Any]] | None = None,
    **sizes: float,
) -> Verification:
    """Run two kernels on the same random data, and report the first cell that differs.

    Parameters go by keyword, or in `values` if their names are taken or are not identifiers.
    So may scalar inputs, which are otherwise random.

    Where the second kernel stores an argument in another way, `layouts` gives the function that
    turns the first kernel's NumPy array into the second's, as in `{"A": numpy.transpose}`. It is
    applied to the input, and to the first kernel's result before they are compared.
    """
    from polyana.runtime import verification

    for kernel in (first, second):
        if not isinstance(kernel, KernelBase):
            hint = "; call its apply()" if hasattr(kernel, "apply") else ""
            raise InvalidArgumentError(f"verify takes kernels, not {type(kernel).__name__}{hint}")
    if values is not None and not isinstance(values, Mapping):
        raise InvalidArgumentError(f"give sizes by name, as in N=37, not as {values!r}")
    if tolerance is not None and not (isinstance(tolerance, Real) and float(tolerance) >= 0):
        raise InvalidArgumentError(f"the tolerance must be a number from 0 up, not {tolerance!r}")
    if layouts and not (isinstance(layouts, Mapping) and all(map(callable, layouts.values()))):
        raise InvalidArgumentError(f"layouts must map names of arrays to functions: {layouts!r}")
    programs, sizes = (first._program, second._program), {**(values or {}), **sizes}
    return verification.verify(
        *programs, sizes, integer(seed, "the seed"), tolerance, compiled, layouts
    )
