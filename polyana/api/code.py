"""Running and printing kernels. The writers and the runtime load on first use."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

from polyana.api.base import KernelBase
from polyana.api.timing import compiler_flags
from polyana.arguments import integer
from polyana.errors import InvalidArgumentError
from polyana.ir.nodes import Program

if TYPE_CHECKING:
    from polyana.runtime.report import Verification


class KernelCode(KernelBase):
    """The methods of `Kernel` that run it or write it out."""

    def run(self, /, *args: Any, **kwargs: Any) -> Any:
        """Interpret the kernel in place on NumPy arrays, and return what it returns.

        Calling the kernel does the same. The interpreter is slow; `compile` gives a fast function.

        Args:
            *args: The function's arguments, in its order.
            **kwargs: Arguments by name. A size that follows from an array's shape may be left out.

        Raises:
            InvalidArgumentError: An argument is missing, has the wrong rank, overlaps a written
                one, or breaks an assumption.
            RunError: The kernel divides an integer by zero, or a subscript is out of range.
            UnsupportedError: The kernel has a call that polyana does not model.

        Examples:
            >>> import polyana as pa
            >>> import numpy as np
            >>> A = np.ones((2, 3))
            >>> pa.load("examples/summed_area.py").run(A)
            >>> A.tolist()
            [[1.0, 2.0, 3.0], [2.0, 4.0, 6.0]]
        """
        from polyana.runtime.arguments import call
        from polyana.runtime.interpreter import interpret

        return call(interpret, self._program, args, kwargs)

    __call__ = run

    def compile(self, openmp: bool = False, flags: Sequence[str] = ("-O3",)) -> Callable[..., Any]:
        """Make a function that does what `run` does, as compiled C.

        It is compiled at its first call, and the code is cached on disk. It can be pickled.

        Args:
            openmp: Run the loops that are marked parallel on several threads.
            flags: The C compiler's options.

        Raises:
            InvalidArgumentError: `flags` is not a list of strings.
            CompilerError: At the first call, if the compiler is missing or fails.

        Examples:
            >>> import polyana as pa
            >>> import numpy as np
            >>> summed_area, A = pa.load("examples/summed_area.py").compile(), np.ones((2, 3))
            >>> summed_area(A)
            >>> A.tolist()
            [[1.0, 2.0, 3.0], [2.0, 4.0, 6.0]]
        """
        from polyana.runtime.compiled import CompiledKernel

        return CompiledKernel(self._program, compiler_flags(flags, openmp))

    def to_c(self, openmp: bool = True, dtypes: Mapping[str, Any] | None = None) -> str:
        """Write the kernel as a self-contained C99 function.

        Args:
            openmp: Give the loops that are marked parallel a pragma.
            dtypes: NumPy types for a Python kernel's arrays, by name. They are otherwise `float64`.

        Raises:
            InvalidArgumentError: `dtypes` is not a dict of types.
            UnknownNameError: It names an array that the kernel does not have.

        Examples:
            >>> import polyana as pa
            >>> k = pa.loads("def clear(A): A[:] = 0", "python")
            >>> print(k.to_c(dtypes={"A": "float32"}), end="")
            void clear(long A_shape0, float A[restrict A_shape0])
            {
              for (long A_0 = 0; A_0 < A_shape0; A_0++)
                A[A_0] = 0;
            }
        """
        from polyana.writers.c import to_c

        return to_c(self._typed(dtypes), openmp)

    def to_python(self) -> str:
        """Write a Python module that defines a function with the same name and arguments.

        Examples:
            >>> import polyana as pa
            >>> k = pa.loads("void f(int n, double *A) { for (int i = 0; i < n; i++) A[i] = 0; }")
            >>> print(k.to_python(), end="")
            def f(n, A):
                for i in range(n):
                    A[i] = 0
        """
        from polyana.writers.python import to_python

        return to_python(self._program)

    def to_mlir(self, dtypes: Mapping[str, Any] | None = None) -> str:
        """Write the kernel as a function in MLIR's affine dialect.

        Args:
            dtypes: As for `to_c`.

        Raises:
            UnsupportedError: MLIR cannot express the kernel, as with a loop that data ends early.

        Examples:
            >>> import polyana as pa
            >>> "affine.for" in pa.load("examples/matmul.c").to_mlir()
            True
        """
        from polyana.writers.mlir import to_mlir

        return to_mlir(self._typed(dtypes))

    def to_openscop(self) -> str:
        """Write the kernel in OpenScop, for Pluto, CLooG or Candl.

        Raises:
            UnsupportedError: A loop's bounds are not affine.

        Examples:
            >>> import polyana as pa
            >>> text = pa.load("examples/matmul.c").to_openscop()
            >>> pa.loads(text, format="openscop").loop("i").parallel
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

    Agreement is evidence for these sizes and data. The proof for all sizes is `Schedule.check`.

    Args:
        first: A kernel, usually the original.
        second: The kernel to compare it with, usually from `Schedule.apply`.
        values: Sizes whose names are taken by this function, or are not identifiers.
        seed: Chooses the data.
        tolerance: A relative tolerance for all floats. By default values must be equal, unless they
            come from a sum or product that may run in another order.
        compiled: Whether to compile or to interpret. By default it compiles if there is a compiler.
        layouts: For each argument that `second` stores in another way, the function that turns the
            first kernel's array into the second's, as in `{"A": numpy.transpose}`.
        **sizes: A value for each parameter. Scalar inputs may be given too, or else are random.

    Returns:
        A report that is true if the kernels agree. It has `status`, `difference` and `reason`.

    Raises:
        InvalidArgumentError: An argument is not a kernel, or a size is missing.
        SubscriptError: The sizes pass an array's declared shape.
        LimitError: The arrays would pass the limit `verify_cells`.

    Examples:
        >>> import polyana as pa
        >>> k = pa.load("examples/matmul_update.c")
        >>> pa.verify(k, k.schedule().interchange("j", "k").apply(), n=3, compiled=False)
        agree (interpreted): 9 written cells match exactly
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
