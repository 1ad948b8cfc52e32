"""A plugin's annotated attributes are its parameters."""

import difflib
import time
import typing
from collections.abc import Iterable
from functools import cache
from typing import Any, ClassVar

import pydantic

from stegmeter.errors import PluginError, SettingError

# Authors may annotate these too, and they stay what they are.
_RESERVED = frozenset({"name", "citation", "domain", "classifier", "max_payload"})


def unknown_choice(what: str, given: object, choices: Iterable[str]) -> SettingError:
    """Return the error for a name that is not among the choices."""
    valid = sorted(choices)
    close = difflib.get_close_matches(str(given), valid, n=1)
    hint = f" (did you mean {close[0]}?)" if close else ""
    return SettingError(f"unknown {what} {given!r}{hint}; choose from: {', '.join(valid) or 'none exist'}")


def explain(error: pydantic.ValidationError, prefix: str = "") -> SettingError:
    """Return a one-line error for the first value that failed validation."""
    first = error.errors()[0]
    where = ".".join([*filter(None, [prefix]), *(part for part in first["loc"][:2] if isinstance(part, str))])
    return SettingError(f"{where} cannot be {first['input']!r}: {first['msg'].removeprefix('Value error, ')}")


@cache
def _model(plugin: type) -> type[pydantic.BaseModel]:
    fields: dict[str, Any] = {}
    for name, annotation in typing.get_type_hints(plugin, include_extras=True).items():
        if name in _RESERVED or name[0] == "_" or ClassVar in (annotation, typing.get_origin(annotation)):
            continue
        if not hasattr(plugin, name):
            raise PluginError(f"parameter {name!r} of {plugin.__name__} needs a default value")
        fields[name] = (annotation, getattr(plugin, name))
    config = pydantic.ConfigDict(arbitrary_types_allowed=True, validate_default=True, protected_namespaces=())
    return pydantic.create_model(plugin.__name__, __config__=config, **fields)


class Plugin:
    """The base of embedders and detectors.

    Annotated attributes with defaults are parameters: keyword arguments here, Hydra options on the command
    line, MLflow params and part of the cache key. Their types are checked on construction.
    """

    name: ClassVar[str]
    citation: ClassVar[str] = ""
    _defined_at: ClassVar[float]

    def __init_subclass__(cls) -> None:
        # Tells later whether the source on disk is still the one that was imported.
        cls._defined_at = time.time()

    def __init__(self, **parameters: Any) -> None:
        plugin: type = type(self)
        model = _model(plugin)
        for name in parameters.keys() - model.model_fields.keys():
            raise unknown_choice(f"parameter of {self.name}:", name, model.model_fields)
        try:
            vars(self).update(model(**parameters))
        except pydantic.ValidationError as error:
            raise explain(error, self.name) from None

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        """Return each parameter's default."""
        plugin: type = cls
        return {name: getattr(cls, name) for name in _model(plugin).model_fields}

    def get_params(self, deep: bool = False) -> dict[str, Any]:
        """Return each parameter's value, as scikit-learn's estimators do."""
        return {name: getattr(self, name) for name in self.defaults()}

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{k}={v!r}' for k, v in self.get_params().items())})"
