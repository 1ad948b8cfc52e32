"""Letting paths through Hydra's override grammar as they are typed."""

import os
import re
import shlex

from hydra.core.override_parser.overrides_parser import OverridesParser
from hydra.core.override_parser.types import Quote, QuotedString
from hydra.errors import HydraException

from stegmeter.errors import SettingError
from stegmeter.files.paths import user_path

_TEXT_KEY = re.compile(r"\+{0,2}(workspace|study|.*\.(path|label|subfolder|url|names|pattern|model))")


def protect(override: str, multirun: bool) -> str:
    """Quote a path or a label. In a sweep, commas separate paths, unless the whole text names one."""
    key, equals, value = override.partition("=")
    exists = bool(value) and os.path.lexists(user_path(value))
    is_text = equals and _TEXT_KEY.fullmatch(key) and value not in ("", "null")
    is_quoted = value[:1] in ("'", '"') and value.endswith(value[0])
    if is_text and (exists or not (is_quoted or "${" in value)):
        parts = value.split(",") if multirun and not exists and key not in ("workspace", "study") else [value]
        return f"{key}={','.join(map(quoted, parts))}"
    try:
        OverridesParser.create().parse_override(override)
    except HydraException:
        if not equals:
            raise SettingError(f"{override!r} is not KEY=VALUE; quote a value that holds spaces") from None
        if not exists:
            suggestion = shlex.quote(f"{key}={QuotedString(value, Quote.double).with_quotes()}")
            raise SettingError(
                f"Hydra cannot read {override!r}. To pass the value as text, type {suggestion}"
            ) from None
        return f"{key}={quoted(value)}"
    return override


def quoted(text: str) -> str:
    """Return text as the value of an override."""
    return QuotedString(text.replace("${", "\\${"), Quote.single).with_quotes()
