"""A plugin's annotated attributes are its parameters."""

import difflib
import inspect
import time
import types
import typing
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from typing import Any, ClassVar, Literal

import pydantic

import stegmeter
from stegmeter.errors import PairingError, PluginError, SettingError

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


def arguments_of(function: Callable[..., Any]) -> Mapping[str, inspect.Parameter]:
    """Return a function's or a constructor's arguments. Their annotations may name types that are not imported."""
    return inspect.signature(function, annotation_format=Format.FORWARDREF).parameters


def takes_any_keyword(function: Callable[..., Any]) -> bool:
    """Tell whether a function or a constructor has ``**keywords``."""
    return any(argument.kind is argument.VAR_KEYWORD for argument in arguments_of(function).values())


@cache
def _model(plugin: type) -> type[pydantic.BaseModel]:
    fields: dict[str, Any] = {}
    for name, annotation in typing.get_type_hints(plugin, include_extras=True, format=Format.FORWARDREF).items():
        if name in _RESERVED or name[0] == "_" or ClassVar in (annotation, typing.get_origin(annotation)):
            continue
        if not hasattr(plugin, name):
            raise PluginError(f"parameter {name!r} of {plugin.__name__} needs a default value")
        fields[name] = (annotation, getattr(plugin, name))
    config = pydantic.ConfigDict(arbitrary_types_allowed=True, validate_default=True, protected_namespaces=())
    model: type[pydantic.BaseModel] = pydantic.create_model(plugin.__name__, __config__=config, **fields)
    if not model.__pydantic_complete__:
        raise PluginError(f"the parameters of {plugin.__name__} have a type that is not imported when it runs")
    return model


@cache
def _nested_types(plugin: type) -> dict[str, tuple[type, ...]]:
    """Return the classes that each parameter allows, for those that allow only embedders, or None besides."""
    nested = {}
    for name, field in _model(plugin).model_fields.items():
        is_union = typing.get_origin(field.annotation) in (typing.Union, types.UnionType)
        members = typing.get_args(field.annotation) if is_union else (field.annotation,)
        allowed: tuple[Any, ...] = tuple(member for member in members if member is not types.NoneType)
        if allowed and all(getattr(member, "_kind", None) == "embedder" for member in allowed):
            nested[name] = allowed
    return nested


def _build(choice: Any, settings: dict[str, Any], default: Any = None) -> Any:
    """Return the embedder that a choice stands for, with these parameters changed. Validation refuses the rest."""
    if isinstance(choice, Mapping):
        settings = {**choice, **settings}
        choice = default
    choice = settings.pop("name", choice)
    if isinstance(choice, Mapping):
        return _build(choice, settings)
    if isinstance(choice, str):
        return stegmeter.embedder(choice, **settings)
    if isinstance(choice, type) and issubclass(choice, Plugin):
        return choice(**settings)
    if not settings:
        return choice
    if isinstance(choice, Plugin):
        return type(choice)(**choice.get_params() | settings)
    raise SettingError(f"{', '.join(settings)} cannot be set on {choice!r}, which names no embedder")


class Plugin:
    """The base of embedders and detectors.

    Annotated attributes with defaults are parameters: keyword arguments here, Hydra options on the command
    line, MLflow params and part of the cache key. Their types are checked on construction.

    A parameter annotated with an embedder's class takes an instance, a name, or a mapping of "name" and that
    embedder's parameters. Dotted keys, such as "base.passes", reach those too.
    """

    name: ClassVar[str]
    citation: ClassVar[str] = ""
    _defined_at: ClassVar[float]
    # Set by the bases whose plugins can be another plugin's parameter.
    _kind: ClassVar[Literal["embedder"] | None] = None

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # Tells later whether the source on disk is still the one that was imported.
        cls._defined_at = time.time()

    def __init__(self, **parameters: Any) -> None:
        plugin: type = type(self)
        model = _model(plugin)
        for name in _nested_types(plugin):
            parameters[name] = self._nested_plugin(name, parameters)
        for name in parameters.keys() - model.model_fields.keys():
            raise unknown_choice(f"parameter of {self.name}:", name, model.model_fields)
        try:
            vars(self).update(model(**parameters))
        except pydantic.ValidationError as error:
            raise explain(error, self.name) from None
        super().__init__()

    @classmethod
    def _nested_plugin(cls, parameter: str, parameters: dict[str, Any]) -> Any:
        """Take out of `parameters` all that concerns one of them which is a plugin, and build it."""
        plugin: type = cls
        default = getattr(cls, parameter)
        prefix = f"{parameter}."
        settings = {key.removeprefix(prefix): parameters.pop(key) for key in [*parameters] if key.startswith(prefix)}
        built = _build(parameters.pop(parameter, default), settings, default)
        wanted = _nested_types(plugin)[parameter]
        if isinstance(built, Plugin) and not isinstance(built, wanted):
            kinds = " or ".join(kind.__name__ for kind in wanted)
            raise PairingError(f"{cls.name}.{parameter} must be a {kinds}, and {built.name} is none")
        return built

    @classmethod
    def plugin_parameters(cls) -> dict[str, Literal["embedder"]]:
        """Return the kind of each parameter that is itself a plugin."""
        plugin: type = cls
        return dict.fromkeys(_nested_types(plugin), "embedder")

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
