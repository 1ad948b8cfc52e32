"""`stegmeter plugins` and `stegmeter check`."""

import argparse
import inspect
import json
import textwrap
from typing import Any

from stegmeter.cli.choices import choose, load_plugins
from stegmeter.core.domains import domains
from stegmeter.core.parameters import unknown_choice
from stegmeter.errors import PluginError
from stegmeter.extensions.checks import CheckReport, run_checks
from stegmeter.extensions.premade import Premade
from stegmeter.extensions.registry import KINDS, Kind, Registration, Registry, defaults


def listing(options: argparse.Namespace) -> int:
    """List every plugin. A repeated name or a misspelt hook gives status 1."""
    plugins = load_plugins(options)
    facts = [_facts(entry) for kind in KINDS for _, entry in sorted(plugins.entries[kind].items())]
    if options.format == "json":
        print(json.dumps(facts, indent=1, default=str))
    else:
        print((_reference if options.format == "md" else _table)(facts))
    return int(any(problem.mistake for problem in plugins.problems))


def check(options: argparse.Namespace) -> int:
    """Run the contract's checks, and explain each failure."""
    plugins, failed = load_plugins(options), False
    for name in options.names:
        for kind in _kinds_of(name, plugins):
            plugin = choose(options, kind, name, options.set).build()
            if isinstance(plugin, Premade):
                print("premade only reads files, so it has no contract to check.")
                continue
            report = run_checks(plugin)
            print(f"{kind} {name}")
            print(_check_lines(report))
            failed |= bool(report.failures)
    return int(failed)


def _check_lines(report: CheckReport) -> str:
    lines = []
    for title, why in report.outcomes.items():
        lines += [f"ok     {title}"] if why is None else [f"FAILED {title}", textwrap.indent(why, " " * 7)]
    lines += [f"not checked: {title}; {why}" for title, why in report.unchecked.items()]
    if not report.failures:
        lines.append(f"{1000 * report.seconds:.1f} ms per {report.timed_work}")
    return textwrap.indent("\n".join(lines), "  ")


def _kinds_of(name: str, plugins: Registry) -> list[Kind]:
    if kinds := [kind for kind in KINDS if name in plugins.entries[kind]]:
        return kinds
    if "." in name:
        return ["classifier"]
    error = unknown_choice("plugin", name, [known for kind in KINDS for known in plugins.entries[kind]])
    raise PluginError(f"{error}. It may be in what failed to load") if plugins.problems else error


def _facts(entry: Registration) -> dict[str, Any]:
    plugin: Any = entry.plugin
    return {
        "kind": entry.kind,
        "name": entry.name,
        "summary": inspect.cleandoc(plugin.__doc__ or "").partition("\n")[0],
        "domains": [domain.__name__ for domain in domains(plugin)] if hasattr(plugin, "domain") else [],
        "parameters": defaults(plugin),
        "origin": entry.origin,
        "citation": getattr(plugin, "citation", ""),
    }


def _parameters(plugin: dict[str, Any]) -> list[str]:
    return [f"{key}=" + json.dumps(value, default=str).strip('"') for key, value in plugin["parameters"].items()]


def _table(facts: list[dict[str, Any]]) -> str:
    lines = []
    for kind in KINDS:
        lines.append(f"{kind}s")
        for plugin in (plugin for plugin in facts if plugin["kind"] == kind):
            lines.append(f"  {plugin['name']} ({', '.join([*plugin['domains'], 'from ' + plugin['origin']])})")
            details = plugin["summary"], " ".join(_parameters(plugin)), plugin["citation"]
            lines += [textwrap.indent(textwrap.fill(detail, 100), " " * 6) for detail in details if detail]
        lines.append("")
    return "\n".join(lines).rstrip()


def _reference(facts: list[dict[str, Any]]) -> str:
    lines = ["# Plugin reference", "", "`stegmeter plugins --format md` writes this page."]
    for kind in KINDS:
        lines += [
            "",
            f"## {kind.title()}s",
            "",
            "| Name | Reads | What it is | Parameters | Source |",
            "|---" * 5 + "|",
        ]
        for plugin in (plugin for plugin in facts if plugin["kind"] == kind):
            parameters = " ".join(f"`{parameter}`" for parameter in _parameters(plugin))
            row = (
                f"`{plugin['name']}`",
                ", ".join(plugin["domains"]),
                plugin["summary"],
                parameters,
                plugin["citation"],
            )
            lines.append("| " + " | ".join(" ".join(text.replace("|", "\\|").split()) for text in row) + " |")
    return "\n".join(lines)
