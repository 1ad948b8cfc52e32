"""Plugins as the command line names them."""

import argparse
import logging
from typing import Any

from stegmeter.errors import PluginError, SettingError
from stegmeter.extensions.methods import Method
from stegmeter.extensions.registry import Kind, Registry, registry
from stegmeter.pipeline.cast import Named, methods_for

log = logging.getLogger("stegmeter")


def load_plugins(options: argparse.Namespace) -> Registry:
    """Return the registry, having reported what did not load. A mistake in a file named by -p is an error."""
    plugins = registry(options.plugins)
    for problem in plugins.problems:
        if problem.mistake and problem.origin in map(str, options.plugins):
            raise PluginError(problem.message)
        log.warning("warning: %s", problem.message)
    return plugins


def choose(options: argparse.Namespace, kind: Kind, name: str, settings: list[str]) -> Method:
    """Return a plugin with the parameters given as KEY=VALUE, in the syntax of `stegmeter run`."""
    return Method.named(kind, name, _parameters(kind, settings), options.plugins)


def choose_union(options: argparse.Namespace, name: str, settings: list[str]) -> list[Method]:
    """Return a detector or, for a name such as dctr+gfr, each of them."""
    return methods_for("detector", Named(name, _parameters("detector", settings)), options.plugins)


def _parameters(kind: Kind, settings: list[str]) -> dict[str, Any]:
    parameters: dict[str, Any] = {}
    for setting in settings:
        key, equals, text = setting.partition("=")
        if not equals:
            raise SettingError(f"a parameter is set as KEY=VALUE, not {setting!r}")
        parameters[key.removeprefix(f"{kind}.")] = _value(text)
    return parameters


def _value(text: str) -> Any:
    # Hydra takes a fifth of a one-image command's time to import.
    from hydra.core.override_parser.overrides_parser import OverridesParser
    from hydra.errors import HydraException

    try:
        override = OverridesParser.create().parse_override(f"value={text}")
        return text if override.is_sweep_override() else override.value()
    except HydraException:
        return text
