"""Digests of live objects: a function with the globals that it names, a class with its methods, an array."""

import copyreg
import dis
import sys
from collections.abc import Iterator, Mapping
from functools import cache, cached_property, reduce
from pathlib import PurePath
from types import CellType, CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any

import numpy as np
import xxhash

from stegmeter.core.digests import digest

# What Python, abc, scikit-learn and `Plugin` note on a class. Its annotations' function holds line numbers.
_BOOKKEEPING = ("__annotate_func__", "_abc_impl", "_defined_at", "_sklearn_auto_wrap_output_keys")
_HEAP_TYPE = 1 << 9
_PICKLE_PROTOCOL = 4


class Walk:
    """Identifies objects by all that they refer to. Addresses, line numbers and docstrings do not count.

    Attributes
    ----------
    modules : set of str
        Those whose code was met.
    wrappers : list
        The kernels and cached functions that were met, callees first.
    """

    def __init__(self) -> None:
        self.modules: set[str] = set()
        self.wrappers: list[Any] = []
        # Holding an object keeps its id from being used again.
        self._seen: dict[int, tuple[Any, str]] = {}

    def follows(self, module: str) -> bool:
        """Tell whether a module's code is looked into, or only named."""
        raise NotImplementedError

    def digest(self, value: Any) -> str:
        """Identify an object."""
        if type(value) in (type(None), bool, int, float, complex, bytes):
            return repr(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "cycle"
            self._seen[id(value)] = value, digest(type(value).__name__, self.describe(value))
        return self._seen[id(value)][1]

    def describe(self, value: Any) -> Any:
        """Return JSON that identifies an object among those of its type."""
        if type(value) is str or isinstance(value, PurePath):
            return str(value)
        if type(value) in (list, tuple):
            return [self.digest(item) for item in value]
        if type(value) in (set, frozenset):
            return sorted(self.digest(item) for item in value)
        if type(value) is dict:
            return [(self.digest(key), self.digest(item)) for key, item in list(value.items())]
        if isinstance(value, np.ndarray | np.generic):
            return self.array(np.asarray(value))
        if isinstance(value, ModuleType):
            self.modules.add(value.__name__)
            return value.__name__
        if isinstance(value, FunctionType):
            return self.function(value)
        if isinstance(value, type):
            return self._class(value)
        return self.digest(self._parts(value))

    def array(self, array: Any) -> Any:
        """Return JSON that identifies an array."""
        content = self.digest(array.tolist()) if array.dtype.hasobject else xxhash.xxh3_128_hexdigest(array.tobytes())
        return str(array.dtype), array.shape, content

    def function(self, function: FunctionType) -> Any:
        """Return JSON that identifies a function."""
        module, code = str(function.__globals__.get("__name__", "__main__")), function.__code__
        self.modules.add(module)
        enclosed = [cell.cell_contents for cell in function.__closure__ or () if _is_filled(cell)]
        if not self.follows(module):
            # One that a library made may hold the user's function, or the user's values.
            given = getattr(function, "__wrapped__", enclosed if "<locals>" in function.__qualname__ else None)
            return module, function.__qualname__, self.digest(given)
        attributes = {name: value for name, value in vars(function).items() if not name.startswith("__")}
        held = [function.__defaults__, function.__kwdefaults__, attributes, *enclosed]
        names = sorted(_names(code))
        imported = [name for name in _imported(code) if name in sys.modules]
        self.modules.update(_imported(code))
        named = {name: function.__globals__[name] for name in sorted(_globals(code) & function.__globals__.keys())}
        if "<locals>" not in function.__qualname__ and module in sys.modules:
            self.bound(sys.modules[module], named)
        reachable = [*named.values(), *enclosed, *(sys.modules[name] for name in imported if self.follows(name))]
        # What a function imports for itself may not be loaded yet, so it is met but does not count here.
        taken = [self._taken(item, names, set()) for item in reachable]
        return _instructions(code), self.digest(held), self.digest(named), taken[: len(named) + len(enclosed)]

    def bound(self, owner: Any, values: Mapping[str, Any]) -> None:
        """Meet attributes of a module or a class."""

    def _taken(self, module: Any, names: list[str], above: set[str]) -> Any:
        """Identify the attributes that code with these names can take from a module."""
        if not isinstance(module, ModuleType) or module.__name__ in above:
            return None
        if module.__name__ == "stegmeter":
            values = {name: getattr(module, name) for name in names if name in module.__all__}
        elif self.follows(module.__name__):
            values = {name: vars(module)[name] for name in names if name in vars(module)}
            self.bound(module, values)
        else:
            return None
        inner = [self._taken(value, names, above | {module.__name__}) for value in values.values()]
        return self.digest(values), inner

    def _class(self, cls: type) -> Any:
        self.modules.add(cls.__module__)
        if not cls.__flags__ & _HEAP_TYPE or (is_importable(cls) and not self.follows(cls.__module__)):
            return cls.__module__, cls.__qualname__
        members = {
            name: value
            for name, value in vars(cls).items()
            if name not in _BOOKKEEPING and (isinstance(value, FunctionType) or not name.startswith("__"))
        }
        self.bound(cls, members)
        return cls.__qualname__, self.digest(cls.__bases__), self.digest(dict(sorted(members.items())))

    def _parts(self, value: Any) -> Any:
        """Return the objects that make up one of any other type."""
        if isinstance(value, staticmethod | classmethod):
            return value.__func__
        if isinstance(value, MethodType):
            return value.__func__, value.__self__
        if isinstance(value, property):
            return value.fget, value.fset
        if isinstance(value, cached_property):
            return value.func
        if isinstance(value, MappingProxyType):
            return dict(value)
        if "__wrapped__" in getattr(value, "__dict__", ()) and not self.follows(type(value).__module__):
            wrapped = self.digest(value.__wrapped__)
            self.wrappers.append(value)
            return wrapped, getattr(value, "targetoptions", None)
        if hasattr(type(value), "__torch_function__") and hasattr(value, "detach"):
            # A tensor's pickle holds its address.
            return value.detach().cpu().double().numpy()
        try:
            reducer = copyreg.dispatch_table.get(type(value))
            recipe = reducer(value) if reducer else value.__reduce_ex__(_PICKLE_PROTOCOL)
        except Exception:
            # Open files, locks and the like.
            return type(value), getattr(value, "__name__", None)
        if isinstance(recipe, str):
            return recipe
        return [list(part) if isinstance(part, Iterator) else part for part in recipe]


def is_importable(value: Any) -> bool:
    """Tell whether another process would find a class or a function under its name."""
    path = value.__qualname__.split(".")
    found = reduce(lambda owner, name: getattr(owner, name, None), path, sys.modules.get(value.__module__))
    return value.__module__ != "__main__" and found is value


def _is_filled(cell: Any) -> bool:
    return bool(cell != CellType())


@cache
def _steps(code: CodeType) -> list[dis.Instruction]:
    """Return the instructions of some code, then those of the functions inside it."""
    inner = [step for constant in code.co_consts if isinstance(constant, CodeType) for step in _steps(constant)]
    return [*dis.get_instructions(code), *inner]


@cache
def _instructions(code: CodeType) -> str:
    def argument(value: Any) -> str:
        if isinstance(value, CodeType):
            return _instructions(value)
        return repr(sorted(map(repr, value)) if isinstance(value, frozenset) else value)

    steps = [(step.opname, argument(step.argval)) for step in _steps(code)]
    return digest(steps, code.co_varnames, code.co_argcount, code.co_exceptiontable.hex())


def _names(code: CodeType) -> set[str]:
    return {step.argval for step in _steps(code) if step.opcode in dis.hasname}


def _globals(code: CodeType) -> set[str]:
    return {step.argval for step in _steps(code) if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")} - {"__file__"}


def _imported(code: CodeType) -> list[str]:
    return [step.argval for step in _steps(code) if step.opname == "IMPORT_NAME" and step.argval]
