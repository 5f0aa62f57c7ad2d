"""Running and printing kernels."""

from polyana.api.base import KernelBase


class KernelCode(KernelBase):
    pass
