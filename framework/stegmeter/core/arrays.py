"""The array type and the compiler settings that all kernels share."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

# glibc returns large blocks to the system until it has seen one this big freed (mallopt(3), dynamic
# M_MMAP_THRESHOLD). Without this, page faults on each image's temporaries take longer than the kernels.
np.empty(31 * 2**20, np.uint8)

_Function = TypeVar("_Function", bound=Callable[..., Any])


def kernel(function: _Function) -> _Function:
    """Compile a loop with numba, cached on disk, and free to vectorise sums.

    Infinities and NaN keep their meaning. numba's cache notices edits to the kernel's own file only, so keep
    a kernel and the kernels that it calls in one module. Make very large arrays outside it, because NumPy asks
    for huge pages and numba does not.
    """
    compiler = numba.njit(cache=True, forceinline=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})
    return cast(_Function, compiler(function))
