"""Fitted classifiers as JSON and arrays. Unlike a pickle, this can name no function to call.

An object is stored as its class's name and its attributes. Reading makes objects of scikit-learn's classes and
of the classifier's own, and of no other.
"""

import pkgutil
from typing import Any

import numpy as np

from stegmeter.core.arrays import Array
from stegmeter.core.blame import blame
from stegmeter.core.classification import classify, train
from stegmeter.core.training import Weights
from stegmeter.errors import ModelError, SettingError
from stegmeter.storage.cache import decode, encode

_OUTLINE = "classifier"
_OWN_CLASS = "own"
_TREE = "sklearn.tree._tree:Tree"
_TRIAL_PAIRS, _TRIAL_FEATURES = 40, 8


def to_arrays(estimator: Any) -> dict[str, Array]:
    """Return a fitted classifier's arrays, and as one more the outline of what holds them."""
    arrays: dict[str, Array] = {}

    def outline(value: Any) -> Any:
        if isinstance(value, np.ndarray | np.generic) and not value.dtype.hasobject:
            name = f"{_OUTLINE}.{len(arrays)}"
            arrays[name] = np.asarray(value)
            return {"array" if isinstance(value, np.ndarray) else "scalar": name}
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if isinstance(value, np.random.RandomState | np.random.Generator):
            # Scoring draws nothing.
            return None
        if isinstance(value, list):
            return list(map(outline, value))
        if isinstance(value, tuple):
            return {"tuple": list(map(outline, value))}
        if isinstance(value, dict):
            return {"dict": [[outline(key), outline(item)] for key, item in value.items()]}
        kind = _OWN_CLASS if type(value) is type(estimator) else f"{type(value).__module__}:{type(value).__name__}"
        if kind == _TREE:
            _, arguments, state = value.__reduce__()
            return {"tree": outline(arguments), "state": outline(state)}
        if _is_allowed(kind) and hasattr(value, "__dict__"):
            return {"class": kind, "state": outline(vars(value))}
        raise ModelError(f"it holds a {type(value).__name__}, which only a pickle could keep")

    arrays[_OUTLINE] = encode(outline(estimator))
    return arrays


def from_arrays(arrays: Weights, own_class: type) -> Any:
    """Undo `to_arrays`."""

    def build(outline: Any) -> Any:
        match outline:
            case list():
                return list(map(build, outline))
            case {"array": name}:
                return np.array(arrays[name])
            case {"scalar": name}:
                return arrays[name][()]
            case {"tuple": items}:
                return tuple(map(build, items))
            case {"dict": items}:
                return {build(key): build(item) for key, item in items}
            case {"tree": arguments, "state": state}:
                tree = pkgutil.resolve_name(_TREE)(*build(arguments))
                tree.__setstate__(build(state))
                return tree
            case {"class": kind, "state": state}:
                instance: Any = object.__new__(_allowed_class(kind, own_class))
                vars(instance).update(build(state))
                return instance
        return outline

    return build(decode(arrays[_OUTLINE]))


def require_savable(classifier: Any, name: str) -> None:
    """Fit a classifier to a few made-up pairs, and refuse it unless it gives the same scores after saving."""
    rows = np.random.default_rng(0).random((2 * _TRIAL_PAIRS, _TRIAL_FEATURES), np.float32)
    rows[1::2] += 0.5
    with blame(name, "a trial of saving it"):
        fitted = train(classifier, rows, seed=0)
        try:
            restored = from_arrays(to_arrays(fitted), type(fitted))
        except ModelError as error:
            raise SettingError(f"{error}; choose another classifier") from None
        if not np.allclose(classify(restored, rows), classify(fitted, rows)):
            raise SettingError("it gives other scores afterwards; choose another classifier")


def _is_allowed(kind: str) -> bool:
    return kind == _OWN_CLASS or kind.startswith("sklearn.")


def _allowed_class(kind: str, own_class: type) -> type:
    found = None
    if kind == _OWN_CLASS:
        return own_class
    if _is_allowed(kind):
        found = pkgutil.resolve_name(kind)
    # scikit-learn's modules also hold what they import.
    if not (isinstance(found, type) and _is_allowed(found.__module__)):
        raise ModelError(f"it names {kind!r}, which is no class of scikit-learn's")
    return found
