"""Errors whose message is meant for the user."""


class StegmeterError(Exception):
    """Something that the user can mend. The command line prints it without a traceback."""


class SettingError(StegmeterError, ValueError):
    """An unknown name, or a value that is not allowed."""


class PairingError(SettingError):
    """Choices that are valid but make no sense together. A sweep skips them."""


class ImageError(StegmeterError, ValueError):
    """A file or array that is not a usable image."""


class PayloadError(StegmeterError, ValueError):
    """A payload that an image cannot carry."""


class PluginError(StegmeterError):
    """A plugin that fails to load, raises, or breaks the contract."""


class MessageError(StegmeterError):
    """A message that cannot be hidden or revealed."""


class TrainingError(StegmeterError):
    """A training that failed, so that its errors say nothing about the embedder."""


class ModelError(StegmeterError):
    """A saved model that is missing, damaged or too new."""
