"""Keeping compiled code in step with the globals and callees that numba freezes into it."""

import sys
from pathlib import Path
from types import FunctionType
from typing import Any
from weakref import WeakKeyDictionary

from numba.core.caching import FunctionCache, IndexDataCacheFile

from stegmeter.core.provenance.inputs import File
from stegmeter.core.provenance.origins import Origin, module_origin
from stegmeter.core.provenance.values import Walk

# numba has its own versions of their functions.
_COMPILER_KNOWS = frozenset({"numba", "llvmlite", "numpy", "scipy", *sys.stdlib_module_names})

_compiled_with: WeakKeyDictionary[Any, str] = WeakKeyDictionary()


class _Frozen(Walk):
    def __init__(self, kernel: Any) -> None:
        super().__init__()
        self._file = kernel.py_func.__code__.co_filename

    def follows(self, module: str) -> bool:
        return module.partition(".")[0] not in _COMPILER_KNOWS

    def function(self, function: FunctionType) -> Any:
        file = function.__code__.co_filename
        # What `numba.extending.overload` compiles for a function is only to be found in its file.
        is_elsewhere = file != self._file and self.follows(str(function.__module__))
        return super().function(function), File(file).value() if is_elsewhere else None


class _KernelCache(FunctionCache):
    """numba's cache, with separate files for each state of what the kernel refers to."""

    def __init__(self, kernel: Any) -> None:
        super().__init__(kernel.py_func)  # type: ignore[no-untyped-call]
        self._kernel = kernel

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # numba asks before each compilation, by when the globals exist.
        walk = _Frozen(self._kernel)
        frozen = walk.digest(self._kernel)
        if not self._kernel.signatures:
            _compiled_with[self._kernel] = frozen
        name = f"{self._impl.filename_base}-{frozen[:16]}"
        if module_origin(module := self._kernel.py_func.__module__) is Origin.USER:
            # Loading imports the module by name, and a plugin file's name depends on where and how it is loaded.
            name += f"-{module}"
        self._cache_file = IndexDataCacheFile(self.cache_path, name, self._impl.locator.get_source_stamp())
        loaded = super().load_overload(sig, target_context)  # type: ignore[no-untyped-call]
        if loaded is None:
            # The callees are about to be compiled into it, as they are in memory.
            for callee in walk.wrappers:
                if callee is not self._kernel and hasattr(callee, "recompile"):
                    refresh(callee)
        return loaded


def cache_on_disk(kernel: Any) -> None:
    """Give a numba function a cache that never serves stale code. One with no file is not cached."""
    if hasattr(kernel, "py_func") and Path(kernel.py_func.__code__.co_filename).is_file():
        kernel._cache = _KernelCache(kernel)


def refresh(kernel: Any) -> bool:
    """Compile a numba function again if what it refers to may have changed, and tell whether that is certain."""
    if type(kernel._cache) is FunctionCache:
        cache_on_disk(kernel)
    frozen, before = _Frozen(kernel).digest(kernel), _compiled_with.get(kernel)
    _compiled_with[kernel] = frozen
    if frozen != before and kernel.signatures:
        kernel.recompile()
    return before not in (None, frozen)
