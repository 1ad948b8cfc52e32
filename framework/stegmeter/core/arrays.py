"""The array type and the compiler settings that all kernels share."""

from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.core.registry import cpu_target
from numpy.typing import NDArray

from stegmeter.core.provenance.kernels import cache_on_disk

Array = NDArray[Any]

# glibc returns large blocks to the system until it has seen one this big freed (mallopt(3), dynamic
# M_MMAP_THRESHOLD). Without this, page faults on each image's temporaries take longer than the kernels.
np.empty(31 * 2**20, np.uint8)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a loop with numba, cached on disk, and free to vectorise sums.

    Infinities and NaN keep their meaning. It is compiled again when a constant or a kernel that it uses changes,
    in whichever file. Make very large arrays outside it, because NumPy asks for huge pages and numba does not.
    """
    compiled = numba.njit(forceinline=True, error_model="numpy", fastmath={"reassoc", "contract", "nsz"})(function)
    cache_on_disk(compiled)
    return cast(Function, compiled)


def load_compiler() -> None:
    """Do now what numba does before it runs its first kernel, even a cached one."""
    cpu_target.target_context.refresh()
