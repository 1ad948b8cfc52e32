"""Digests of the framework's own code, so that a stage's key follows the code that decides it."""

from stegmeter.extensions.fingerprint import Fingerprint


def code_digest(*modules: str) -> str:
    """Identify the code of these framework modules, and of all that they compute with. Comments do not count."""
    return Fingerprint().version()
